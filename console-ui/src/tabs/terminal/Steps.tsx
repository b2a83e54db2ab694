// What a batch, a survey or a change did, host by host.
import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import type { Entry, EntryHost, EntryStep } from "../../api-types";
import { get } from "../../api/client";
import { useAnswer } from "../../api/useAnswer";
import { Button } from "../../components/controls";
import { Verbatim } from "../../components/text";
import { duration } from "../../format";
import { named, t } from "../../i18n";
import { StepOutput } from "../../record/Output";
import { EntryStatusBadge } from "../../record/Status";
import { useNearSight } from "../../record/useNearSight";
import { Heading, Message } from "./Heading";

/** Hosts or steps listed at first, and for each "more". */
const PAGE = 20;
/** Up to this many hosts are unfolded although they did not fail. */
const MAX_OPEN_HOSTS = 3;

/** Where in a request a search or a link has led. */
export interface Place {
  step?: number;
  line?: number;
  highlight?: string;
}

export const hasEnded = ({ status }: EntryStep | EntryHost) => status !== "unfinished" && status !== "waiting";
export const lineIn = (step: EntryStep, place?: Place) => (place?.step === step.step ? place.line : undefined);

/** Castellan's own lines are folded away, unless one could not be run at all. */
const isFolded = ({ role, status, exitCode }: EntryStep) => role === "internal" && (status === "ok" || !!exitCode);
/** A host that a change never touched has the change's status, which says nothing of that host. */
const wasSpared = ({ outcome, status }: EntryHost) => outcome === "untouched" && status === "rolled_back";
const wentWrong = (host: EntryHost) => hasEnded(host) && host.status !== "ok" && !wasSpared(host);

interface Props {
  entry: Entry;
  isRunning: boolean;
  place?: Place;
}

export function Steps({ entry, isRunning, place }: Props) {
  const element = useRef<HTMLDivElement>(null);
  const [wantsAll, setWantsAll] = useState(false);
  const isPartial = entry.steps.length < entry.stepCount;
  const isFew = entry.hosts.length <= MAX_OPEN_HOSTS && entry.kind !== "survey";
  const loadsAll = useNearSight(element) && isPartial && (wantsAll || isFew || entry.hosts.some(wentWrong));
  const load = () => get("/api/history/entry", { id: entry.id });
  const all = useAnswer(loadsAll ? load : undefined, [entry.stepCount, entry.status]);
  // While it runs, what has not ended is shown from the list of running commands.
  const steps = ((isPartial && all.data) || entry).steps.filter((step) => !isRunning || hasEnded(step));
  const stepsOn = (host: EntryHost) => steps.filter((step) => step.role !== "diff" && step.host === host.name);
  const names = new Set(entry.hosts.map((host) => host.name));
  const general = steps.filter((step) => step.role === "diff" || !names.has(step.host ?? ""));

  const chosen = steps.find((step) => step.step === place?.step)?.host;
  const rank = (host: EntryHost) => (host.name === chosen ? 0 : wentWrong(host) ? 1 : 2);
  const hosts = entry.hosts
    .filter((host) => !isRunning || stepsOn(host).length > 0)
    .toSorted((a, b) => rank(a) - rank(b) || a.name.localeCompare(b.name, "en", { numeric: true }));
  const hasOneHost = entry.hosts.length === 1 && entry.kind !== "change";
  return (
    <div ref={element}>
      {all.error && <p class="toned danger">{all.error}</p>}
      <StepList {...{ entry, place }} steps={hasOneHost ? steps : general} onOpen={() => setWantsAll(true)} />
      <Some
        items={hasOneHost ? [] : hosts}
        draw={(host) => (
          <Fold
            key={host.name}
            label={host.name}
            opens={isFew || rank(host) < 2}
            onOpen={() => setWantsAll(true)}
            summary={<HostSummary host={host} steps={stepsOn(host)} />}
          >
            <StepList {...{ entry, place }} steps={stepsOn(host)} onOpen={() => setWantsAll(true)} />
          </Fold>
        )}
      />
    </div>
  );
}

function HostSummary({ host, steps }: { host: EntryHost; steps: EntryStep[] }) {
  const cause = steps.find((step) => step.status === host.status && !isFolded(step));
  return (
    <>
      <span class="where">
        <Verbatim text={host.name} />
      </span>{" "}
      {!wasSpared(host) && <EntryStatusBadge status={host.status} errorCode={cause?.errorCode} />}{" "}
      {host.outcome && host.outcome !== host.status && <span class="remarks">{named("outcome", host.outcome)}</span>}
    </>
  );
}

function StepList({
  entry,
  steps,
  place,
  onOpen,
}: Omit<Props, "isRunning"> & { steps: EntryStep[]; onOpen: () => void }) {
  const list = (some: EntryStep[]) => (
    <Some
      items={some}
      atLeast={some.findIndex((step) => step.step === place?.step) + 1}
      draw={(step) => <Step key={step.step} {...{ entry, step, place }} />}
    />
  );
  const folded = steps.filter(isFolded);
  const label = t(entry.kind === "survey" ? "terminal.probes" : "terminal.internal");
  return (
    <>
      {list(steps.filter((step) => !isFolded(step)))}
      {folded.length > 0 && (
        <Fold label={label} opens={folded.some((step) => step.step === place?.step)} onOpen={onOpen}>
          {list(folded)}
        </Fold>
      )}
    </>
  );
}

function Step({ entry, step, place }: { entry: Entry; step: EntryStep; place?: Place }) {
  const { role, startedAt, user, host, command, status, exitCode, errorCode, durationMs } = step;
  return (
    <div class={`command ${role === "internal" ? role : ""}`}>
      {role !== "diff" && command && (
        <Heading time={startedAt} {...{ user, host, command }} highlight={place?.highlight}>
          <EntryStatusBadge {...{ status, exitCode, errorCode }} />
          <span class="took">{!!durationMs && duration(durationMs)}</span>
        </Heading>
      )}
      {(step.message !== entry.message || entry.hosts.length > 1) && <Message of={step} />}
      <StepOutput entryId={entry.id} step={step} line={lineIn(step, place)} highlight={place?.highlight} />
    </div>
  );
}

interface FoldProps {
  label: string;
  summary?: ComponentChildren;
  /** Whether it is open until a person chooses. */
  opens: boolean;
  onOpen: () => void;
  children: ComponentChildren;
}

/** Draws its content only while it is open. */
function Fold({ label, summary = label, opens, onOpen, children }: FoldProps) {
  const [chosen, setChosen] = useState<boolean>();
  const open = chosen ?? opens;
  const toggle = (event: Event) => {
    event.preventDefault();
    setChosen(!open);
    onOpen();
  };
  return (
    <details open={open} aria-label={label}>
      <summary onClick={toggle}>{summary}</summary>
      {open && children}
    </details>
  );
}

interface SomeProps<Item> {
  items: Item[];
  atLeast?: number;
  draw: (item: Item) => ComponentChildren;
}

function Some<Item>({ items, atLeast = 0, draw }: SomeProps<Item>) {
  const [asked, setAsked] = useState(PAGE);
  const count = Math.max(asked, atLeast);
  const left = items.length - count;
  return (
    <>
      {items.slice(0, count).map(draw)}
      {left > 0 && (
        <Button label={t("terminal.more", { count: left })} look="quiet" onClick={() => setAsked(count + PAGE)} />
      )}
    </>
  );
}
