// One request at a time, and never another in its place without a pause: the next in a queue waits for a click
// elsewhere, and a request that has just appeared or come back into sight cannot be answered for a moment.
import type { RefObject } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { ShownChange } from "../api-types";
import { act } from "../api/client";
import { link } from "../api/connection";
import { Badge } from "../components/Badge";
import { Button } from "../components/controls";
import { Icon } from "../components/Icon";
import { Facts, Notice } from "../components/layout";
import { RiskBadge } from "../components/status";
import { CommandText, Prose, Verbatim } from "../components/text";
import { duration } from "../format";
import { t } from "../i18n";
import { pageVisible, useNow } from "../state/clock";
import { approvals, isOperator, operatorCommand, sessions, type WaitingApproval } from "../state/live";
import { toast } from "../state/toasts";
import { Proposal, proposalTitle } from "../tabs/changes/Proposal";
import { QuestionDock } from "./QuestionDock";

const GUARD_MS = 1000;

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
  const position = waiting.findIndex((approval) => approval.id === shownId);
  const shown = waiting[position];
  if (!shown) {
    return (
      <section class="approval caution" aria-label={t("approval.title")}>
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
    <section class={`approval ${shown.risk === "DANGEROUS" ? "danger" : "caution"}`} aria-label={t("approval.title")}>
      <div class="row">
        <Icon name="warning" />
        <h2>{t("approval.title")}</h2>
        {shown.risk && <RiskBadge risk={shown.risk} />}
        <span class="grow" />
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

/** Whether the box that is given the reference holds more than it shows. */
function useOverflow<Box extends HTMLElement>(): [RefObject<Box | null>, boolean] {
  const reference = useRef<Box>(null);
  const [overflows, setOverflows] = useState(false);
  useEffect(() => {
    const box = reference.current;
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
      {!isOperator.value && (
        <Notice tone="accent" icon="lock">
          <Prose text={t("approval.viewOnly", { command: operatorCommand.value })} />
        </Notice>
      )}
    </>
  );
}

function ChangeRequest({ approval, change }: { approval: WaitingApproval; change: ShownChange }) {
  const [box, overflows] = useOverflow<HTMLDivElement>();
  return (
    <>
      <div ref={box} class="proposal" tabIndex={0}>
        <Proposal change={change} />
      </div>
      <div class="approval-foot">
        <p class="grow small">
          <strong>{proposalTitle(change)}</strong>
          {sessions.value.length > 1 && <span class="muted"> · {approval.conversation}</span>}
          {overflows && <span class="scroll-hint toned caution">{t("proposal.long")}</span>}
        </p>
        {isOperator.value && <Answers approval={approval} />}
      </div>
    </>
  );
}

function CommandRequest({ approval }: { approval: WaitingApproval }) {
  const verbatim = (text: string | null) => text && <Verbatim text={text} />;
  const [command, overflows] = useOverflow<HTMLPreElement>();
  return (
    <>
      <Facts
        items={[
          [t("field.host"), verbatim(approval.host)],
          [t("field.account"), verbatim(approval.account)],
          [t("field.directory"), verbatim(approval.cwd)],
          [t("field.conversation"), sessions.value.length > 1 ? approval.conversation : null],
        ]}
      />
      <pre ref={command} class="code" tabIndex={0}>
        <CommandText text={approval.command} />
      </pre>
      {overflows && <Notice tone="caution">{t("approval.long")}</Notice>}
      <div class="approval-foot">
        <p class="grow small">
          <span class="muted label">{t("field.reason")}</span> <Verbatim text={approval.reason} />
        </p>
        {isOperator.value && <Answers approval={approval} />}
      </div>
    </>
  );
}

function Answers({ approval }: { approval: WaitingApproval }) {
  const inSight = pageVisible.value && link.value === "live";
  const [ready, setReady] = useState(false);
  const [reason, setReason] = useState("");
  useEffect(() => {
    setReady(false);
    const timer = inSight ? setTimeout(() => setReady(true), GUARD_MS) : undefined;
    return () => clearTimeout(timer);
  }, [inSight]);
  const answer = async (verdict: "approve" | "deny") => {
    // These buttons are about to go, and would drop the focus on the body.
    document.querySelector("main")?.focus({ preventScroll: true });
    const body = verdict === "deny" && reason ? { id: approval.id, reason } : { id: approval.id };
    if (await act(`/api/approvals/${verdict}`, body)) toast("good", t(`approval.${verdict}Done`));
  };
  const look = approval.risk === "DANGEROUS" ? "destructive" : "primary";
  return (
    <>
      <input
        class="input"
        maxLength={500}
        aria-label={t("approval.denyReason")}
        placeholder={t("approval.denyReason")}
        value={reason}
        onInput={(event) => setReason(event.currentTarget.value)}
      />
      <Button label={t("approval.deny")} icon="close" disabled={!ready} onClick={() => answer("deny")} />
      <Button
        label={t("approval.approve")}
        icon="check"
        look={look}
        disabled={!ready}
        onClick={() => answer("approve")}
      />
    </>
  );
}
