import type { Entry, RunningRequest } from "../../api-types";
import { Badge } from "../../components/Badge";
import { Icon } from "../../components/Icon";
import { Verbatim } from "../../components/text";
import { duration } from "../../format";
import { named, t } from "../../i18n";
import { conversationLabel, entryTitle, UNNAMED_PERSON } from "../../record/names";
import { StepOutput } from "../../record/Output";
import { EntryStatusBadge, statusTone } from "../../record/Status";
import { linkTo } from "../../state/address";
import { jobs } from "../../state/live";
import { Elapsed, Heading, Message } from "./Heading";
import { Interrupt } from "./Interrupt";
import { LiveOutput } from "./LiveOutput";
import { hasEnded, lineIn, Steps, type Place } from "./Steps";
import type { Request } from "./useRequests";

const MAX_NAMED_HOSTS = 3;

export const blockId = (id: string) => `request-${id}`;

/** One command on one host, whose output needs no heading of its own. */
function isPlain({ kind, hosts, stepCount, steps }: Entry): boolean {
  const isOneCommand = stepCount <= 1 && steps.every((step) => step.role === "command");
  return (kind === "command" || kind === "job") && hosts.length <= 1 && isOneCommand;
}

/** It ran no command of its own, so its heading says all. */
const isAct = ({ kind, steps }: Entry) =>
  (kind === "control" || kind === "session") && !steps.some((step) => step.outputLines);

/** A call under way has a job's id ready, but is a job only once the list of jobs has it. */
const jobIdOf = ({ entry, live }: Request) => entry?.jobId ?? jobs.value.find((job) => job.id === live?.jobId)?.id;

export function hostsOf({ hosts }: Entry): string {
  return hosts.length > MAX_NAMED_HOSTS
    ? `${hosts[0]?.name ?? ""} +${hosts.length - 1}`
    : hosts.map((host) => host.name).join(", ");
}

interface Props {
  request: Request;
  showsConversation: boolean;
  place?: Place;
}

export function Block({ request, showsConversation, place }: Props) {
  const { id, startedAt, entry, live } = request;
  const what = request.entry ? entryTitle(request.entry) : request.live.what;
  const hosts = live?.target || (entry ? hostsOf(entry) : "");
  const commands = live?.commands ?? [];
  const isSeveral = commands.length + (live?.queued ?? 0) > 1;
  const kind = entry?.kind ?? (jobIdOf(request) ? "job" : isSeveral ? "batch" : "command");
  const plain = (!entry || isPlain(entry)) && !isSeveral && (commands[0]?.command ?? what) === what;
  const step = plain ? entry?.steps.find((one) => !live || hasEnded(one)) : undefined;
  const tone = live ? "accent" : statusTone(entry?.status ?? "unfinished");
  return (
    <article id={blockId(id)} class={`block ${tone}`} aria-label={what} tabIndex={-1}>
      <Heading
        time={startedAt}
        user={entry?.users.join(", ") || commands[0]?.user}
        host={hosts}
        kind={kind}
        command={what}
        highlight={place?.highlight}
      >
        {live ? (
          <>
            <LiveBadge live={live} />
            <Elapsed since={startedAt} />
            <Interrupt id={id} what={what} host={hosts} disabled={request.hasEnded} />
          </>
        ) : (
          entry && <Ending entry={entry} />
        )}
      </Heading>
      <Remarks request={request} showsConversation={showsConversation} />
      {entry && !live && <Message of={entry} />}
      {step && !entry?.message && !entry?.errorCode && <Message of={step} />}
      {step && <StepOutput entryId={id} step={step} line={lineIn(step, place)} highlight={place?.highlight} />}
      {plain && !step && commands.map((command) => <LiveOutput key={command.number} command={command} />)}
      {!plain && entry && !isAct(entry) && <Steps entry={entry} isRunning={!!live} place={place} />}
      {!plain && live && <RunningCommands live={live} hasEnded={request.hasEnded} />}
    </article>
  );
}

function LiveBadge({ live: { isWaiting, commands } }: { live: RunningRequest }) {
  if (isWaiting) return <EntryStatusBadge status="waiting" />;
  const isStopping = commands.length > 0 && commands.every((command) => command.isStopping);
  return (
    <Badge tone={isStopping ? "caution" : "accent"} icon="jobs">
      {t(isStopping ? "job.STOPPING" : "job.RUNNING")}
    </Badge>
  );
}

function Ending({ entry }: { entry: Entry }) {
  const { id, status, exitCode, errorCode, damage, durationMs, stepCount } = entry;
  return (
    <>
      {damage && (
        <Badge tone="danger" icon="warning" title={t(`damage.${damage}Hint`)}>
          {t(`damage.${damage}`)}
        </Badge>
      )}
      <EntryStatusBadge {...{ status, exitCode, errorCode }} />
      <span class="took">{durationMs > 0 && duration(durationMs)}</span>
      <a
        class={`button quiet square ${stepCount > 0 && !isAct(entry) ? "" : "absent"}`}
        href={linkTo("terminal", { conversation: entry.conversation?.key, entry: id, replay: true })}
        aria-label={t("replay.one")}
        title={t("replay.one")}
      >
        <Icon name="play" />
      </a>
    </>
  );
}

function approvalOf({ approval, status }: Entry): string | undefined {
  if (!approval || (!approval.approved && status !== "denied")) return undefined;
  const via = approval.via && named("via", approval.via);
  const who = approval.person && via ? `${approval.person} (${via})` : (approval.person ?? via);
  const said = who
    ? t(approval.approved ? "terminal.approvedBy" : "terminal.deniedBy", { who })
    : approval.approved && t("terminal.approved");
  return [said, approval.comment && `“${approval.comment}”`].filter(Boolean).join(" ");
}

function Remarks({ request, showsConversation }: Props) {
  const { entry } = request;
  const { reason, conversation } = request.entry ?? request.live;
  const remarks = [
    entry && approvalOf(entry),
    entry?.person && t("terminal.by", { who: entry.person }),
    entry?.stoppedBy &&
      (entry.stoppedBy === UNNAMED_PERSON ? t("terminal.stopped") : t("terminal.stoppedBy", { who: entry.stoppedBy })),
    entry?.undoes && t("terminal.undoes", { id: entry.undoes }),
    entry?.changeId,
    jobIdOf(request),
    showsConversation && conversation && conversationLabel(conversation),
  ].filter(Boolean);
  // The agent's own words get a line to themselves, so that they cannot pass for an approval.
  return (
    <>
      {reason && (
        <p class="reason">
          <Verbatim text={`# ${reason.replaceAll("\n", " ")}`} />
        </p>
      )}
      {remarks.length > 0 && (
        <p class="remarks">
          <Verbatim text={remarks.join(" · ")} />
        </p>
      )}
    </>
  );
}

function RunningCommands({ live, hasEnded }: { live: RunningRequest; hasEnded?: boolean }) {
  return (
    <>
      {live.commands.map((one) => (
        <div key={one.number} class="command running" role="group" aria-label={`${one.host} ${one.command}`}>
          <Heading time={one.startedAt} user={one.user} host={one.host} command={one.command}>
            <Elapsed since={one.startedAt} />
            <Interrupt
              id={live.id}
              number={one.number}
              what={one.command}
              host={one.host}
              disabled={hasEnded || one.isStopping}
            />
          </Heading>
          <LiveOutput command={one} />
        </div>
      ))}
      {live.queued > 0 && <p class="remarks">{t("terminal.queued", { count: live.queued })}</p>}
    </>
  );
}
