import { useState } from "preact/hooks";
import type { AgentStatus, Board } from "../../api-types";
import { Badge, Dot, type Tone } from "../../components/Badge";
import { Search } from "../../components/controls";
import { Verbatim } from "../../components/text";
import { recentTime } from "../../format";
import { named, t } from "../../i18n";
import { folderName, isAutopilotOn, wantsPerson, type Row } from "./rows";

const tones: Record<AgentStatus, Tone> = {
  running: "accent",
  idle: "good",
  needs_input: "caution",
  stopped: "neutral",
  error: "danger",
};

export function StatusBadge({ row }: { row: Row }) {
  const status = wantsPerson(row) ? "needs_input" : row.session?.status;
  const tone = status ? tones[status] : "neutral";
  return (
    <Badge tone={tone}>
      <Dot tone={tone} pulse={status === "running"} />
      {named("agents.status", status ?? "unlisted")}
    </Badge>
  );
}

interface Props {
  rows: Row[];
  board: Board;
  shownKey: string;
  onChoose: (row: Row) => void;
}

export function RosterCard({ rows, board, shownKey, onChoose }: Props) {
  const [search, setSearch] = useState("");
  const wanted = search.trim().toLowerCase();
  const matches = rows.filter((row) =>
    [row.title, row.harness, row.cwd, row.id].join("\n").toLowerCase().includes(wanted),
  );
  return (
    <section class="card roster" aria-label={t("agents.roster")}>
      <header class="card-head">
        <Search label={t("agents.search")} value={search} onChange={setSearch} />
      </header>
      {matches.length === 0 && <p class="card-body muted">{t("common.noMatch")}</p>}
      <ul>
        {matches.map((row) => (
          <li key={row.key}>
            <button type="button" aria-current={row.key === shownKey} onClick={() => onChoose(row)}>
              <span class="row">
                <strong class="grow clip">
                  <Verbatim text={row.title} />
                </strong>
                <StatusBadge row={row} />
              </span>
              <span class="row muted small">
                <span class="grow clip">
                  <Verbatim text={[row.harness, folderName(row.cwd)].filter(Boolean).join(" · ")} />
                </span>
                {isAutopilotOn(row, board) && <Badge tone="special">{t("agents.autopilot")}</Badge>}
                {recentTime(row.lastActivity)}
              </span>
            </button>
          </li>
        ))}
      </ul>
    </section>
  );
}
