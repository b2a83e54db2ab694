import type { ComponentChildren } from "preact";
import type { EntryKind, EntryStep } from "../../api-types";
import { Verbatim } from "../../components/text";
import { dateTime, duration, recentTime } from "../../format";
import { t } from "../../i18n";
import { Marked } from "../../record/Lines";
import { statusTone } from "../../record/Status";
import { useNow } from "../../state/clock";

const SAID_BY_BADGE = ["COMMAND_EXIT_NONZERO", "COMMAND_TIMEOUT", "COMMAND_INTERRUPTED"];

interface Props {
  time: string;
  user?: string | null;
  host?: string | null;
  kind?: EntryKind;
  command: string;
  highlight?: string;
  /** How it stands or ended. */
  children: ComponentChildren;
}

/** The prompt line of a request, or of one of its commands. */
export function Heading({ time, user, host, kind = "command", command, highlight, children }: Props) {
  return (
    <header class="heading">
      <div class="prompt">
        <time dateTime={time} title={dateTime(time)}>
          {recentTime(time)}
        </time>{" "}
        {host && (
          <span class="where">
            <Verbatim text={user ? `${user}@${host} ` : `${host} `} />
          </span>
        )}
        {kind !== "command" && <span class="kind">{t(`kind.${kind}`)}</span>}
        <span class="muted">{kind === "command" ? "$ " : kind === "job" ? " $ " : " "}</span>
        <strong>
          <Marked text={command} highlight={highlight} />
        </strong>
      </div>
      <div class="ending">{children}</div>
    </header>
  );
}

export function Elapsed({ since }: { since: string }) {
  return <span class="took">{duration(Math.max(1000, useNow() - Date.parse(since)))}</span>;
}

/** Why it failed or was refused. An error's code stands in for a message, unless the badge says as much. */
export function Message({ of }: { of: Pick<EntryStep, "status" | "message" | "errorCode"> }) {
  const text = of.message ?? (SAID_BY_BADGE.includes(of.errorCode ?? "") ? null : of.errorCode);
  if (!text) return null;
  return (
    <p class={`cause toned ${statusTone(of.status)}`}>
      <Verbatim text={text} />
    </p>
  );
}
