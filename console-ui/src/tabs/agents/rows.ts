import type { AgentSession, Board, Piloted, Roster } from "../../api-types";
// One row for each session, whether its harness lists it or only its hooks have spoken of it.

export interface Row {
  key: string;
  id: string;
  harness: string | null;
  title: string;
  cwd: string;
  lastActivity: string;
  /** Absent when no adapter knows the session, which then cannot be read or written to. */
  session?: AgentSession;
  piloted?: Piloted;
}

export const wantsPerson = (row: Row): boolean =>
  row.session?.status === "needs_input" ||
  Boolean(row.piloted?.question) ||
  (row.piloted?.notice?.severity ?? "low") !== "low";

export const isAutopilotOn = (row: Row, board: Board): boolean =>
  !board.autopilot.unavailable && (row.piloted?.switch ?? board.autopilot.onByDefault);

export function rowsOf(roster: Roster | undefined, board: Board): Row[] {
  const rows: Row[] = [];
  const add = (row: Omit<Row, "key" | "piloted">) => {
    const piloted = board.autopilot.sessions.find((one) => one.sessionId === row.id);
    rows.push({ ...row, key: JSON.stringify([row.harness, row.id]), title: row.title || row.id, piloted });
  };
  const addUnlisted = (id: string, harness: string | null, cwd: string, lastActivity: string) => {
    if (!rows.some((row) => row.id === id)) add({ id, harness, title: "", cwd, lastActivity });
  };
  for (const session of roster?.sessions ?? []) add({ ...session, session });
  for (const seat of board.seats) addUnlisted(seat.sessionId, seat.harness, seat.cwd, seat.lastSeen);
  for (const one of board.autopilot.sessions) {
    if (one.question ?? one.notice) addUnlisted(one.sessionId, one.harness, "", one.updatedAt);
  }
  return rows.sort(
    (a, b) =>
      Number(wantsPerson(b)) - Number(wantsPerson(a)) || Date.parse(b.lastActivity) - Date.parse(a.lastActivity),
  );
}

export const folderName = (cwd: string): string => cwd.split(/[/\\]/).findLast(Boolean) ?? cwd;
