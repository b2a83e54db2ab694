// One request at a time, and never another in its place without a pause: the next in a queue waits for a click
// elsewhere, and a request that has just appeared or come back into sight cannot be answered for a moment.
import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { ShownChange } from "../api-types";
import { Badge } from "../components/Badge";
import { Button } from "../components/controls";
import { Icon } from "../components/Icon";
import { Facts, Notice } from "../components/layout";
import { RiskReason } from "../components/RiskReason";
import { RiskBadge } from "../components/status";
import { CommandText, Prose, verbatim } from "../components/text";
import { duration } from "../format";
import { t } from "../i18n";
import { fromServer } from "../i18n/server";
import { useNow } from "../state/clock";
import { approvals, isOperator, operatorCommand, type WaitingApproval } from "../state/live";
import { Proposal, proposalTitle } from "../tabs/changes/Proposal";
import { Answers } from "./approval/Answers";
import { sessionLabel } from "./names";
import { QuestionDock } from "./QuestionDock";

export function ApprovalDock() {
  const waiting = approvals.value;
  return (
    <div class="dock" aria-live="polite">
      <QuestionDock />
      {waiting[0] && <Queue waiting={waiting} firstId={waiting[0].id} />}
    </div>
  );
}

function Queue({ waiting, firstId }: { waiting: WaitingApproval[]; firstId: string }) {
  const [shownId, setShownId] = useState(firstId);
  const card = useRef<HTMLElement>(null);
  useLayoutEffect(() => card.current?.scrollTo(0, 0), [shownId]);
  const position = waiting.findIndex((approval) => approval.id === shownId);
  const shown = waiting[position];
  if (!shown) {
    return (
      <section class="approval caution" aria-label={t("approval.title")} tabIndex={-1}>
        <div class="row">
          <Icon name="warning" />
          <h2>{t("approval.more", { count: waiting.length })}</h2>
          <Button label={t("approval.review")} onClick={() => setShownId(firstId)} />
        </div>
      </section>
    );
  }
  const showNext = () => setShownId((waiting[position + 1] ?? { id: firstId }).id);
  return (
    <section
      ref={card}
      class={`approval ${shown.risk === "DANGEROUS" ? "danger" : "caution"}`}
      aria-label={t("approval.title")}
      tabIndex={-1}
    >
      <div class="row">
        <Icon name="warning" />
        <h2>{t("approval.title")}</h2>
        {shown.risk && <RiskBadge risk={shown.risk} />}
        <span class="grow" />
        <kbd class="muted small wide-only" title={t("approval.goTo")}>
          Alt+A
        </kbd>
        <Countdown until={shown.expiresAt} />
        {waiting.length > 1 && (
          <>
            <Badge tone="caution">{t("approval.position", { n: position + 1, total: waiting.length })}</Badge>
            <Button label={t("approval.skip")} icon="right" look="quiet" compact="always" onClick={showNext} />
          </>
        )}
      </div>
      <Request key={shown.id} approval={shown} />
    </section>
  );
}

function Countdown({ until }: { until: number }) {
  const left = Math.max(1000, until - useNow());
  return (
    <span class="muted small" aria-live="off">
      {t("approval.expires", { time: duration(left) })}
    </span>
  );
}

/** Whether the `scroller` that is or holds the element with the reference has more than it shows. */
function useOverflow<Box extends HTMLElement>(scroller: string): [RefObject<Box | null>, boolean] {
  const reference = useRef<Box>(null);
  const [overflows, setOverflows] = useState(false);
  useEffect(() => {
    const box = reference.current?.closest(scroller);
    if (!box) return undefined;
    const observer = new ResizeObserver(() => setOverflows(box.scrollHeight > box.clientHeight + 1));
    observer.observe(box);
    return () => observer.disconnect();
  }, []);
  return [reference, overflows];
}

function Request({ approval }: { approval: WaitingApproval }) {
  const { change } = approval;
  return (
    <>
      {change ? <ChangeRequest approval={approval} change={change} /> : <CommandRequest approval={approval} />}
      {isOperator.value ? (
        <Answers approval={approval} />
      ) : (
        <Notice tone="accent" icon="lock">
          <Prose text={t("approval.viewOnly", { command: operatorCommand.value })} />
        </Notice>
      )}
    </>
  );
}

function ChangeRequest({ approval, change }: { approval: WaitingApproval; change: ShownChange }) {
  const [box, overflows] = useOverflow<HTMLDivElement>(".proposal");
  return (
    <>
      <div ref={box} class="proposal" tabIndex={0}>
        <Proposal change={change} />
      </div>
      <p class="small">
        <strong>{proposalTitle(change)}</strong>
        <span class="muted"> · {sessionLabel(approval.conversation)}</span>
        {overflows && <span class="toned caution"> · {t("proposal.long")}</span>}
      </p>
    </>
  );
}

/** The command is never in a box of its own height, so the answers are reached only past its end. */
function CommandRequest({ approval }: { approval: WaitingApproval }) {
  const [command, overflows] = useOverflow<HTMLPreElement>(".approval");
  return (
    <>
      <Facts
        items={[
          [t("field.host"), verbatim(approval.host && fromServer(approval.host))],
          [t("field.account"), verbatim(approval.account)],
          [t("field.directory"), verbatim(approval.cwd)],
          [t("field.conversation"), sessionLabel(approval.conversation)],
        ]}
      />
      {overflows && <Notice tone="caution">{t("approval.long")}</Notice>}
      <pre ref={command} class="code" tabIndex={0}>
        <CommandText text={approval.command} />
      </pre>
      <RiskReason label={t("field.reason")} text={approval.reason} />
    </>
  );
}
