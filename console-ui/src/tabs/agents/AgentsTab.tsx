import "./agents.css";
import { useState } from "preact/hooks";
import { get } from "../../api/client";
import { useResource } from "../../api/useResource";
import type { Board } from "../../api-types";
import { Empty, Notice, Page } from "../../components/layout";
import { Loaded } from "../../components/Loaded";
import { Verbatim } from "../../components/text";
import { t } from "../../i18n";
import { Activity } from "./Activity";
import { HostChanges, Notes } from "./BoardCards";
import { RosterCard } from "./RosterCard";
import { rowsOf, wantsPerson, type Row } from "./rows";
import { SessionPane } from "./SessionPane";

export function AgentsTab() {
  const roster = useResource("agents", () => get("/api/agents"));
  const board = useResource("board", () => get("/api/agents/board"));
  const rows = board.data ? rowsOf(roster.data, board.data) : [];
  const running = rows.filter((row) => row.session?.status === "running").length;
  const summary = rows.length
    ? t("agents.summary", { count: rows.length, running, waiting: rows.filter(wantsPerson).length })
    : t("agents.about");
  return (
    <Page title={t("tab.agents")} summary={summary}>
      <Loaded resource={board}>
        {(data) => (
          <>
            {data.problems.map((problem) => (
              <Notice key={problem} tone="danger">
                <Verbatim text={problem} />
              </Notice>
            ))}
            {/* A slow harness holds up the sessions alone. */}
            <Loaded resource={roster}>
              {({ failures, harnesses }) => (
                <>
                  {rows[0] ? <Sessions rows={rows} first={rows[0]} board={data} /> : <NoSessions on={harnesses} />}
                  {failures.length > 0 && (
                    <Notice tone="neutral" icon="offline">
                      {failures.map(({ harness, message }) => (
                        <p key={harness}>
                          <Verbatim text={message} />
                        </p>
                      ))}
                    </Notice>
                  )}
                </>
              )}
            </Loaded>
            <div class="columns">
              <Notes stored={data.notes} rows={rows} />
              <HostChanges changes={data.hostChanges} />
            </div>
            {rows.length > 0 && <Activity rows={rows} board={data} />}
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Sessions({ rows, first, board }: { rows: Row[]; first: Row; board: Board }) {
  // Only the person changes the session on show: a message must never go to one that took another's place.
  const [chosen, setChosen] = useState(first);
  const shown = rows.find((row) => row.key === chosen.key) ?? chosen;
  return (
    <div class="agents">
      <RosterCard rows={rows} board={board} shownKey={shown.key} onChoose={setChosen} />
      <SessionPane key={shown.key} row={shown} board={board} />
    </div>
  );
}

function NoSessions({ on }: { on: string[] }) {
  const hint = on.length ? t("agents.emptyHint", { harnesses: on.join(", ") }) : t("agents.noHarnessHint");
  return (
    <div class="card">
      <Empty icon="agents" title={t("agents.empty")} hint={hint} />
    </div>
  );
}
