import { act } from "../../api/client";
import type { Board, Piloted } from "../../api-types";
import type { Tone } from "../../components/Badge";
import { Button } from "../../components/controls";
import { Notice } from "../../components/layout";
import { Verbatim } from "../../components/text";
import { t } from "../../i18n";
import { isOperator } from "../../state/live";
import { printable } from "../../unprintable";
import { announce } from "./Composer";
import { isAutopilotOn, type Row } from "./rows";
import { keepFocus, useSettled } from "./useSettled";

const tones: Record<"low" | "medium" | "high", Tone> = { low: "good", medium: "caution", high: "danger" };

export function AutopilotSwitch({ row, board }: { row: Row; board: Board }) {
  const { unavailable, budget } = board.autopilot;
  const on = isAutopilotOn(row, board);
  const flip = (event: Event) => {
    // The switch shows what the server has stored, and moves only when that does.
    event.preventDefault();
    void act("/api/agents/autopilot", { harness: row.harness, id: row.id, on: !on });
  };
  return (
    <label class="row small" title={t(`agents.autopilot.${unavailable ?? "about"}`)}>
      <input
        type="checkbox"
        role="switch"
        class="switch"
        checked={on}
        disabled={!isOperator.value || unavailable !== null}
        onClick={flip}
      />
      {t("agents.autopilot")}
      {on && <span class="muted">{t("agents.budget", { used: row.piloted?.continuations ?? 0, budget })}</span>}
      {unavailable && <span class="muted">{t(`agents.unavailable.${unavailable}`)}</span>}
    </label>
  );
}

export function AutopilotAsks({ piloted: { notice, question } }: { piloted: Piloted }) {
  return (
    <>
      {notice && (
        <div class="agent-part">
          <Notice tone={tones[notice.severity]} icon={notice.severity === "low" ? "check" : "warning"}>
            <strong>
              <Verbatim text={notice.title} />
            </strong>
            <p>
              <Verbatim text={notice.body} />
            </p>
          </Notice>
        </div>
      )}
      {question && <Choices key={question.id} question={question} />}
    </>
  );
}

function Choices({ question }: { question: NonNullable<Piloted["question"]> }) {
  const ready = useSettled();
  const choose = async (choiceId: string) => {
    keepFocus();
    const sent = await act("/api/agents/choose", { questionId: question.id, choiceId });
    if (sent) announce(sent.delivery);
  };
  return (
    <section class="agent-part asks special" aria-label={t("agents.choose")}>
      <h3>{t("agents.choose")}</h3>
      <div class="choices">
        {question.choices.map(({ choiceId, label }) => (
          <Button key={choiceId} label={printable(label)} disabled={!ready} onClick={() => choose(choiceId)} />
        ))}
      </div>
    </section>
  );
}
