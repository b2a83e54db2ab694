import { Badge } from "../../components/Badge";
import { resultTone } from "../../components/status";
import { duration } from "../../format";
import { named, t } from "../../i18n";
import { lastCommands } from "../../state/live";
import { printable } from "../../unprintable";

/** How the conversation's latest command ended. A refused one shows here, and nowhere in the terminal. */
export function LastCommand({ sessionId }: { sessionId: string }) {
  const last = lastCommands.value[sessionId];
  return (
    <footer class="last-command" role="group" aria-label={t("terminal.lastCommand")}>
      {last && (
        <>
          <Badge tone={resultTone(last.result)} title={last.errorCode ?? last.result}>
            {last.exitCode ? t("jobs.exit", { code: String(last.exitCode) }) : named("result", last.result)}
          </Badge>
          <span class="mono muted clip">{printable(`${last.target ?? "?"} $ ${last.command}`)}</span>
          {last.durationMs !== null && <span class="muted">{duration(last.durationMs)}</span>}
        </>
      )}
    </footer>
  );
}
