// Taking a change back, from the Changes tab or from the Audit.
import type { Change, Undo } from "../../api-types";
import { act } from "../../api/client";
import { ConfirmButton } from "../../components/Dialog";
import { Notice } from "../../components/layout";
import { Verbatim } from "../../components/text";
import { t } from "../../i18n";
import { isOperator, operatorCommand } from "../../state/live";

export const mayDiffer = ({ outcome }: { outcome: string | null }): boolean =>
  ["applied", "failed", "unknown"].includes(outcome ?? "");

/** The change that Undo would take back, if there is anything to take back. */
export function toTakeBack({ id, state, undoes, hosts }: Change): string | undefined {
  // An undo that was cut off is finished by taking its change back again.
  if (state === "unfinished") return undoes ?? id;
  return state === "ended" && hosts.some(mayDiffer) ? id : undefined;
}

export function UndoButton({ id, undo }: { id: string; undo: Undo | undefined }) {
  return (
    <ConfirmButton
      label={t("changes.undo")}
      icon="undo"
      disabled={!isOperator.value || undo?.result === null}
      title={isOperator.value ? undefined : t("common.operatorOnly", { command: operatorCommand.value })}
      question={t("changes.undoQuestion", { id })}
      consequence={t("changes.undoConsequence")}
      onClick={() => act("/api/changes/undo", { id })}
    />
  );
}

export function UndoNotice({ undo: { result } }: { undo: Undo }) {
  if (!result) {
    return (
      <Notice tone="accent" icon="clock">
        {t("changes.undoUnderWay")}
      </Notice>
    );
  }
  return (
    <Notice tone={result.ok ? "good" : "danger"} icon={result.ok ? "check" : "warning"}>
      {t(result.ok ? "changes.undoDone" : "changes.undoFailed")}
      <details open={!result.ok || result.text.includes("\nnote: ")}>
        <summary>{t("changes.undoReport")}</summary>
        <pre>
          <Verbatim text={result.text} />
        </pre>
      </details>
    </Notice>
  );
}
