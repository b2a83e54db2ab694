import { useEffect, useState } from "preact/hooks";
import type { Entry, EntryStep } from "../../api-types";
import { Button } from "../../components/controls";
import { Icon } from "../../components/Icon";
import { Verbatim } from "../../components/text";
import { duration } from "../../format";
import { t } from "../../i18n";
import { StepOutput } from "../../record/Output";
import { EntryStatusBadge } from "../../record/Status";
import { params } from "../../state/address";
import { filters } from "./filters";

const PAGE_SIZE = 30;
/** Each open step costs a request, so only the diff and this many others begin open. */
const MAX_OPEN = 3;

/** An entry's diff and commands. Castellan's own lines come on request, unless one failed or a link names it. */
export function Steps({ entry }: { entry: Entry }) {
  const [limit, setLimit] = useState(PAGE_SIZE);
  const [withInternal, setWithInternal] = useState(false);
  const isLinked = ({ step }: EntryStep) => String(step) === params.value.step;
  const isTrouble = ({ status }: EntryStep) => status !== "ok" && entry.status !== "ok";
  const diffs = entry.steps.filter((step) => step.role === "diff");
  // A step without a command says how a host fared, which is news only if it fared badly.
  const rest = entry.steps.filter(
    (step) => step.role !== "diff" && (step.command !== "" || (step.host !== null && isTrouble(step))),
  );
  const listed = rest.filter((step) => withInternal || step.role === "command" || isTrouble(step) || isLinked(step));
  const shown = listed.filter((step, index) => index < limit || isLinked(step));
  const open = [...diffs, ...(shown.length > MAX_OPEN ? shown.filter(isTrouble) : shown).slice(0, MAX_OPEN)];
  if (entry.steps.length === 0) return null;
  return (
    <div class="entry-steps">
      {[...diffs, ...shown].map((step) => (
        <Step
          key={step.step}
          entryId={entry.id}
          step={step}
          beginsOpen={open.includes(step)}
          isLinked={isLinked(step)}
        />
      ))}
      <div class="row">
        {listed.length > shown.length && (
          <Button
            label={t("audit.moreSteps", { count: listed.length - shown.length })}
            look="quiet"
            onClick={() => setLimit(limit + PAGE_SIZE)}
          />
        )}
        {rest.length > listed.length && (
          <Button
            label={t("audit.internalSteps", { count: rest.length - listed.length })}
            look="quiet"
            onClick={() => setWithInternal(true)}
          />
        )}
      </div>
    </div>
  );
}

interface StepProps {
  entryId: string;
  step: EntryStep;
  beginsOpen: boolean;
  isLinked: boolean;
}

function Step({ entryId, step, beginsOpen, isLinked }: StepProps) {
  const [isOpen, setOpen] = useState(beginsOpen || isLinked);
  const line = isLinked && /^\d{1,9}$/.test(params.value.line ?? "") ? Number(params.value.line) : undefined;
  useEffect(() => {
    if (isLinked) setOpen(true);
  }, [isLinked, line]);
  const isDiff = step.role === "diff";
  const place = [[step.user, step.host].filter(Boolean).join("@"), step.cwd].filter(Boolean).join(":");
  const remark = [step.errorCode, step.message].filter(Boolean).join(" · ");
  return (
    <section class="entry-step" aria-label={isDiff ? t("proposal.diff") : place}>
      <button type="button" class="disclosure" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        <Icon name="right" />
        {isDiff ? (
          <strong>{t("proposal.diff")}</strong>
        ) : (
          <>
            <span class={`mono grow ${isOpen ? "" : "clip"}`}>
              <span class="muted">
                <Verbatim text={step.command ? `${place} $ ` : place} />
              </span>
              <Verbatim text={step.command} />
            </span>
            {step.durationMs !== null && <span class="muted small wide-only">{duration(step.durationMs)}</span>}
            <EntryStatusBadge status={step.status} exitCode={step.exitCode} errorCode={step.errorCode} />
          </>
        )}
      </button>
      {isOpen && remark && (
        <p class="muted small">
          <Verbatim text={remark} />
        </p>
      )}
      {isOpen &&
        (!step.outputLines ? (
          <p class="muted small">{t("audit.nothingKept")}</p>
        ) : (
          <StepOutput entryId={entryId} step={step} line={line} highlight={filters().text} />
        ))}
    </section>
  );
}
