/**
 * What the console's server (src/console/) accepts and answers. Answers and socket messages are in `wire.ts`, which is
 * generated. The socket is `/api/ws`, with JSON text frames, and closes with 4403 when its token expires or is rotated.
 *
 * ACCESS
 * - `/` serves the page and never a token. Links carry one, as `?token=` (the model's view link,
 *   `/?inst=<pid>&token=…`) or `#token=` (the operator link from `castellan console`, `/#token=…`).
 * - A token starts with `view.` or `operator.`; the rest is opaque. It is signed with a key that all of one user's
 *   instances share, so it outlives restarts and takeovers and works for every instance in the picker.
 * - The page takes the token out of the address (also on `hashchange`) and keeps it in localStorage, one per role. It
 *   uses the operator token if it has one that `GET /api/access` accepts, else the view token. Never cookies.
 * - Every `/api/*` request sends `X-Console-Token`. The WebSocket cannot, and sends `?token=`.
 * - A browser cannot see why a WebSocket was refused: after any close, `GET /api/access` tells a dead server (network
 *   error), a bad token (403) and a vanished instance (410) apart.
 *
 * INSTANCES
 * - Everything goes to the page's own origin. Add `inst=<pid>` to the query of any `/api/*` request, the WebSocket
 *   included, and the port's owner relays it. Without `inst` the owner answers for itself.
 * - Add `boot=<bootId>` too on every POST: if that process has gone, the answer is 410 and nothing is done.
 *
 * POLICY
 * - `default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; font-src 'self';
 *   connect-src 'self'`. No inline script. The build is `npm run build` into `dist/`, served from `/`.
 */

import type * as wire from './wire';

export type * from './wire';

/** Older logs may lack any field, or hold others. `intent` records announce a command before it is typed. */
export interface AuditEntry {
  timestamp?: string;
  operation?: string;
  gateway?: string;
  target?: string | null;
  hostname?: string | null;
  command?: string | null;
  redactedCommand?: string;
  actor?: string;
  risk?: string;
  riskReason?: string;
  riskRuleId?: string;
  approvalRequired?: boolean;
  approvalResult?: string;
  approvedBy?: string;
  decidedBy?: string;
  comment?: string;
  grantId?: string;
  reason?: string;
  approvalId?: string;
  lostRecords?: number;
  riskJudge?: string;
  refusalReason?: string;
  toolCallId?: string;
  batchId?: string;
  taskId?: string;
  sequence?: number;
  permissionMode?: string;
  result?: string;
  exitCode?: number | null;
  durationMs?: number | null;
  account?: string;
  cwd?: string;
  errorCode?: string;
  intentId?: string;
  delivery?: string;
  conversation?: string;
  [other: string]: unknown;
}

export interface AuditQuery {
  /** Any-case substring of the record's JSON, so `"result":"BLOCKED"` works too. */
  filter?: string;
  /** 1..1000; 100 if absent. */
  limit?: number;
  /** An earlier page's `before`, for older records. With neither cursor, the newest. */
  before?: number;
  /** An earlier page's `after`, for records written since. */
  after?: number;
}

/** All conditions must hold. An empty one is left out. */
export interface HistoryQuery {
  /** Names, addresses or `*` globs, separated by commas. */
  hosts?: string;
  /** A span back from now (`2h`), a date or time in the configured zone (`2026-03-02 08:00`), or ISO 8601. */
  since?: string;
  until?: string;
  changesOnly?: boolean;
  refusedOnly?: boolean;
  failedOnly?: boolean;
  status?: wire.EntryStatus;
  kind?: wire.EntryKind;
  risk?: string;
  approver?: string;
  /** A conversation's `key`. */
  conversation?: string;
  /** In any case, in what was asked or said, in ids, in the local time, or in kept output. */
  text?: string;
}

export interface AgentKey {
  harness: string;
  id: string;
}

export type SendMode = 'queue' | 'steer';

export interface GetRoutes {
  '/api/access': { answer: wire.Access };
  '/api/instances': { answer: wire.Instances };
  '/api/sessions': { answer: wire.Session[] };
  '/api/jobs': { answer: wire.Job[] };
  '/api/approvals': { answer: wire.Approval[] };
  '/api/questions': { answer: wire.Question[] };
  '/api/supervision': { answer: wire.Supervision };
  /** The last 400 events after `since`, for scripts. The page uses the WebSocket. */
  '/api/terminal': {
    query: { since?: number };
    answer: wire.Terminals;
  };
  /** Newest first. `limit` is 50 if absent, and at most 500; `skip` leaves out that many of the newest. */
  '/api/history': { query: HistoryQuery & { limit?: number; skip?: number }; answer: wire.EntryPage };
  /** With all its steps. */
  '/api/history/entry': { query: { id: string }; answer: wire.Entry };
  /** Lines count from 0. Without `from`, the last `lines` (200 if absent, at most 5,000). */
  '/api/history/output': { query: { id: string; step: number; from?: number; lines?: number }; answer: wire.OutputLines };
  /** One step's output as a text file. */
  '/api/history/text': { query: { id: string; step: number }; answer: Blob };
  /** An asciicast v2 file of one entry or one conversation. */
  '/api/history/cast': { query: { id: string } | { conversation: string }; answer: Blob };
  '/api/history/stats': { query: HistoryQuery; answer: wire.Statistics };
  /** The latest 200, newest first. */
  '/api/history/conversations': { answer: wire.ConversationSummary[] };
  /** A file with every matching entry, oldest first. `markdown` is the incident report. */
  '/api/history/export': { query: HistoryQuery & { format: 'jsonl' | 'csv' | 'markdown' }; answer: Blob };
  '/api/running': { answer: wire.RunningRequest[] };
  /** Offsets count characters. Without `from`, the last 65,536. NOT_FOUND once the command has ended. */
  '/api/running/output': { query: { number: number; from?: number }; answer: wire.RunningOutput };
  '/api/audit': { query: AuditQuery; answer: wire.AuditPage };
  '/api/audit/chain': { answer: wire.Chain };
  /** A file of every matching record in the live log, named by `Content-Disposition`. */
  '/api/audit/export': { query: { format: 'jsonl' | 'csv'; filter?: string }; answer: Blob };
  /** Paging by index, for scripts. Without a query the answer is a bare array. */
  '/api/entries': {
    query: { since?: number; limit?: number };
    answer: wire.Entries;
  };
  '/api/stats': { answer: wire.Stats };
  /** `limit` is 20 if absent, and at most 200. */
  '/api/changes': { query: { limit?: number }; answer: wire.Changes };
  '/api/assets': { answer: wire.Assets };
  '/api/topology': { answer: wire.Topology };
  /** Also makes the server look whether its configuration file has changed. */
  '/api/rules': { answer: wire.Rules };
  /** No event says that a grant has run out. */
  '/api/grants': { answer: wire.Grants };
  '/api/settings': { answer: wire.Settings };
  /** Without the `agents` toolset, every route under `/api/agents` answers NOT_FOUND. */
  '/api/agents': { answer: wire.Roster };
  '/api/agents/conversation': { query: AgentKey; answer: wire.Conversation };
  '/api/agents/board': { answer: wire.Board };
}

/** Bodies are JSON objects. */
export interface PostRoutes {
  /** Stops the foreground command or survey, or else the running jobs. Without `sessionId`, in every conversation. */
  '/api/interrupt': {
    body: { sessionId?: string };
    answer: wire.Interrupted;
  };
  /** Stops one request, or with `number` one command of it, and nothing else. `stopped` is 0 if it had ended. */
  '/api/running/stop': { body: { id: string; number?: number }; answer: wire.RunningStopped };
  '/api/sessions/close': { body: { sessionId: string } | { all: true }; answer: wire.Closed };
  '/api/jobs/stop': { body: { id: string }; answer: wire.JobStopped };
  /** Counts as the change's failure, so it is rolled back unless it was approved with `onFailure: "stop"`. */
  '/api/changes/stop': { body: { id: string }; answer: wire.Done };
  '/api/agents/stop': { body: AgentKey; answer: wire.AgentStopped };
  /** Operator only, as are all below. */
  '/api/approvals/approve': {
    body: {
      id: string;
      /** The first 500 characters are recorded, and told to the agent. */
      comment?: string;
      /** 1..28800. Makes it a grant. */
      forSeconds?: number;
      /** Further names, addresses, ranges or globs. Needs `forSeconds`. */
      hosts?: string[];
      /** The request's own `readRule`, which is then kept. Not with `forSeconds`. */
      readRule?: string;
    };
    answer: wire.Done;
  };
  '/api/approvals/deny': { body: { id: string; reason?: string }; answer: wire.Done };
  /** Of a grant or a kept rule. */
  '/api/grants/revoke': { body: { id: string }; answer: wire.Done };
  /** Only starts it. Its result comes in `undos` of `/api/changes`. */
  '/api/changes/undo': { body: { id: string }; answer: wire.Done };
  '/api/questions/answer': { body: { id: string; answer: string }; answer: wire.AnswerOutcome };
  '/api/questions/decline': { body: { id: string }; answer: wire.AnswerOutcome };
  '/api/audit/archive': {
    body: Record<string, never>;
    answer: wire.Archived;
  };
  '/api/console/tabs': { body: { id: wire.TabId; hidden: boolean }; answer: wire.TabSwitched };
  /** A null password forgets it; an absent or empty one keeps it. Saving the account in use ends every session. */
  '/api/accounts/save': {
    body: { id?: string; label: string; host: string; port: number; username: string; password?: string | null };
    answer: wire.AccountSaved;
  };
  /** Ends every session and approval. Null goes back to the environment and configuration. */
  '/api/accounts/activate': { body: { id: string | null }; answer: wire.Done };
  '/api/accounts/remove': { body: { id: string }; answer: wire.Done };
  /** An error means that nothing was sent. */
  '/api/agents/send': { body: AgentKey & { message: string; mode: SendMode }; answer: wire.Sent };
  '/api/agents/permission': { body: AgentKey & { permissionId: string; allow: boolean }; answer: wire.Done };
  '/api/agents/autopilot': { body: { harness: string | null; id: string; on: boolean }; answer: wire.Done };
  '/api/agents/choose': { body: { questionId: string; choiceId: string }; answer: wire.Sent };
}
