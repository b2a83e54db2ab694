// Generated from src/console/wire by `CASTELLAN_UPDATE_DOCS=1 cargo test --lib wire`. Do not edit.
import type { AuditEntry } from "./api-types";

export type TabId = "terminal" | "assets" | "topology" | "jobs" | "changes" | "agents" | "audit" | "stats" | "sessions" | "settings";

export type Access = { role: Role,
/**
 * Under whose name an operator's decisions are recorded.
 */
person: string | null,
/**
 * When the token stops working; null for never.
 */
expiresAt: string | null, pid: number,
/**
 * New for every process. When it changes, drop all cursors and mirrored text.
 */
bootId: string, version: string, demo: boolean, permissionMode: PermissionMode,
/**
 * `host:port` of the bastion.
 */
gateway: string | null,
/**
 * An IANA name for showing times, or `local`.
 */
timeZone: string,
/**
 * Lines that a terminal should keep.
 */
scrollback: number,
/**
 * What a person runs to get the operator link.
 */
operatorCommand: string, };

export type Account = { id: string, password: PasswordState, api: AccountApi | null,
/**
 * Epoch milliseconds.
 */
createdAt: number, updatedAt: number, label: string, host: string, port: number, username: string, };

export type AccountApi = { url: string,
/**
 * Without one, the secret is a token.
 */
keyId: string | null, };

export type AccountSaved = { id: string, ok: true, };

export type Accounts = { profiles: Array<Account>,
/**
 * The account that this instance logs in with; null for the environment and configuration.
 */
activeProfileId: string | null,
/**
 * False refuses save and remove; activate still works.
 */
allowCredentialWrite: boolean, integrity: Integrity, problem: string | null, storePathHint: string, };

export type ActorKind = "Root" | "AuditSink" | "Semaphore" | "Gateway" | "Agents" | "Conversation" | "Shell" | "PtyOwner" | "JobActor" | "TargetWorker";

export type ActorNode = { id: string, kind: ActorKind, label: string, status: 'starting' | 'running' | 'stopping', restarts: number, children: Array<ActorNode>, };

export type AgentMessage = { role: AgentRole, text: string, };

export type AgentRole = "user" | "assistant" | "tool";

export type AgentSession = { id: string, harness: string, status: AgentStatus, title: string, cwd: string, lastActivity: string, needsPermission: boolean, model?: string, costUsd?: number, durationSec?: number, messageCount?: number, lastMessage?: string,
/**
 * The oldest request that is waiting.
 */
permissionDetails?: Permission, parentId?: string, };

export type AgentStatus = "running" | "idle" | "needs_input" | "stopped" | "error";

export type AgentStopped = { wasRunning: boolean, };

/**
 * What came of an answer.
 */
export type AnswerOutcome = { "state": "loggedIn" } | { "state": "failed", reason: string, } | { "state": "asks", question: Question, } | { "state": "unknown" };

/**
 * The body of every answer that is not 2xx.
 */
export type ApiError = { ok: false, error: ErrorCode,
/**
 * In English. It names the cause.
 */
message: string, };

/**
 * A request as a person sees it: secrets masked, hidden characters spelled out.
 */
export type Approval = { id: string, conversation: string,
/**
 * Absent for a request to arm.
 */
host: string | null, account: string | null, cwd: string | null, command: string, risk: Risk | null, reason: string, expiresInSeconds: number,
/**
 * All of a change, which the fields above only sum up.
 */
change: ShownChange | null,
/**
 * Why it cannot be approved for a time.
 */
whyNoGrant: string | null,
/**
 * Who has denied it, and what they said.
 */
deniedBy: string | null,
/**
 * The rule that "this only reads" would keep, as an entry of `commandRules`.
 */
readRule: string | null, };

/**
 * The result of archiving, in the console's shape.
 */
export type Archived = {
/**
 * False when the log was empty or turned off.
 */
archived: boolean,
/**
 * The archive's name, without its directory.
 */
file: string | null, records: number, bytes: number, };

export type Asset = { name: string, ip: string, platform: string | null, node: string | null, comment: string | null,
/**
 * Reached in the last 30 minutes, and at the last attempt.
 */
active: boolean,
/**
 * The last attempt failed to reach it.
 */
unreachable: boolean, lastContactAt: string | null, mode: PermissionMode, modeSource: string, };

/**
 * The last listing, whole.
 */
export type Assets = {
/**
 * Null before the first listing.
 */
updatedAt: string | null, origin: Origin, filter: null, group: null, reportedTotal: number | null, health: ListingHealth | null, assets: Array<Asset>, baselines: Array<string>,
/**
 * From the last topology, by target: an asset's name or address.
 */
roles: { [key in string]: Array<string> }, };

/**
 * The records that this process could not write.
 */
export type AuditLoss = { records: number,
/**
 * Nothing has been written since the last loss.
 */
ongoing: boolean, cause: string, };

export type AuditPage = {
/**
 * Oldest first.
 */
items: AuditEntry[],
/**
 * Null at the start of the log.
 */
before: number | null, after: number,
/**
 * Records in the live log, whatever the filter; null if unknown.
 */
total: number | null,
/**
 * The search stopped at its limit; the cursors continue it.
 */
stoppedEarly: boolean,
/**
 * The cursor no longer fits, as after archiving: replace what is shown.
 */
restarted: boolean,
/**
 * False under `enableAudit: false`.
 */
enabled: boolean, lost: AuditLoss, };

export type AutopilotQuestion = { id: string, choices: Array<Choice>, };

export type AutopilotState = { unavailable: Unavailable | null, onByDefault: boolean, budget: number, sessions: Array<Piloted>, };

/**
 * Follows the topic `board`.
 */
export type Board = { notes: Array<Note>,
/**
 * Sessions whose hooks have reported lately.
 */
seats: Array<Participant>,
/**
 * Newest first.
 */
hostChanges: Array<HostChange>,
/**
 * Stores that cannot be read.
 */
problems: Array<string>, autopilot: AutopilotState, };

/**
 * Checking reads every archive: ask when the tab opens or on request, not on each change.
 */
export type Chain = { status: ChainStatus, records: number, files: number, unchained: number, torn: number,
/**
 * Commands that were announced and have no result yet.
 */
openIntents: number, head: string | null, outputs: OutputCounts, findings: Array<Finding>, checkedAt: string, };

export type ChainStatus = "intact" | "broken" | "empty";

export type Change = { id: string,
/**
 * In seconds since 1970.
 */
beganAt: number, reason: string | null,
/**
 * A line for each distinct step.
 */
description: string,
/**
 * The change that this one takes back.
 */
undoes: string | null, state: ChangeState, hosts: Array<ChangeHost>, };

export type ChangeHost = { host: string,
/**
 * From 1.
 */
wave: number, stage: ChangeStage, stepsDone: number, steps: number,
/**
 * Absent only while the change runs. A host that an `undo` has taken back is `rolled_back`.
 */
outcome: ChangeOutcome | null,
/**
 * Of its failure.
 */
code: string | null, };

export type ChangeOutcome = "unknown" | "failed" | "rolled_back" | "untouched" | "applied" | "unchanged";

export type ChangeStage = "waiting" | "applying" | "checking" | "confirming" | "rolling_back" | "ended";

export type ChangeState = "running" | "unfinished" | "ended";

export type Changes = {
/**
 * Of every process that shares the data directory, newest first.
 */
changes: Array<Change>,
/**
 * A higher `limit` would give more.
 */
hasMore: boolean, undos: Array<Undo>, };

/**
 * The goal behind the label stays on the server.
 */
export type Choice = { choiceId: string, label: string, };

/**
 * The page's only message. Send it once, after `hello`; terminal events start to flow then.
 */
export type ClientMessage = { "type": "resume", cursors: { [key in string]: number }, };

export type Closed = { closed: number, };

/**
 * How one command ended, whether it ran or was refused. Its texts are redacted.
 */
export type CommandEnd = { sessionId: string,
/**
 * The shell's name in the terminal mirror, if the command reached one.
 */
shell: string | null, target: string | null,
/**
 * Its first 200 characters.
 */
command: string,
/**
 * As in the audit.
 */
result: string, errorCode: string | null, exitCode: number | null, delivery: 'not_sent' | 'ran' | 'unknown', durationMs: number | null, };

export type Confidence = "MEDIUM" | "HIGH";

export type Conversation = { harness: string, id: string, messages: Array<AgentMessage>,
/**
 * Earlier messages are left out.
 */
partial: boolean,
/**
 * It was stopped, and takes nothing from agents or autopilot until a person writes to it.
 */
held: boolean,
/**
 * The oldest request that is waiting.
 */
permission: Permission | null,
/**
 * Why the messages could not be read.
 */
problem: string | null, };

export type ConversationSummary = { conversation: EntryConversation, startedAt: string, lastAt: string, requests: number, failed: number,
/**
 * The first five.
 */
hosts: Array<string>, };

export type Count = { key: string, count: number, };

/**
 * `key` is YYYY-MM-DD in the configured zone.
 */
export type Day = { key: string, count: number, failed: number, };

export type Deed = { "type": "file", action: 'create' | 'change' | 'remove' | 'keep' | 'download', path: string,
/**
 * The symbolic link that leads to `path`.
 */
link: string | null, details: Array<string>,
/**
 * An index into the change's diffs. Null if the content is not shown.
 */
diff: number | null,
/**
 * The diff has the line numbers of the first host, and others have the same lines elsewhere.
 */
lineNumbersDiffer: boolean, validate: string | null, } | { "type": "run", command: string, undo: string | null, note: string | null,
/**
 * It is a plain READ, so it needs no undo.
 */
onlyReads: boolean, };

export type Delivery = "completed" | "accepted" | "accepted_unconfirmed" | "accepted_failed" | "deferred";

export type Done = { ok: true, };

export type EdgeKind = "reverse_proxy" | "tcp_client" | "hosts_alias" | "same_upstream";

export type Entries = { items: AuditEntry[], total: number, nextIndex: number, windowed: boolean, firstIndex: number, };

/**
 * One request.
 */
export type Entry = { id: string, startedAt: string,
/**
 * With any wait for a person.
 */
durationMs: number, kind: EntryKind, operation: string, tool: string | null, byPerson: boolean,
/**
 * Who, for a person's own act.
 */
person: string | null, conversation: EntryConversation | null, what: string, reason: string | null, hosts: Array<EntryHost>, accounts: Array<string>, users: Array<string>, risk: string,
/**
 * Something that may write was sent.
 */
isChange: boolean, status: EntryStatus, exitCode: number | null, errorCode: string | null,
/**
 * Why it failed or was refused.
 */
message: string | null, approval: EntryApproval | null, stoppedBy: string | null, changeId: string | null, undoes: string | null, jobId: string | null, damage: EntryDamage | null, stepCount: number, steps: Array<EntryStep>,
/**
 * Lines of its output that hold the text that was searched for.
 */
matchCount: number, matches: Array<EntryMatch>, };

export type EntryApproval = {
/**
 * True if any of it was approved, although another part may have been denied.
 */
approved: boolean,
/**
 * Several are separated by commas.
 */
person: string | null,
/**
 * The audit's `approvedBy`.
 */
via: string | null, comment: string | null, grantId: string | null, };

export type EntryConversation = {
/**
 * Unlike `name`, it is new after a restart.
 */
key: string, name: string, client: string | null,
/**
 * The name of the folder that the server was started in.
 */
folder: string | null, tokenName: string | null, };

export type EntryDamage = "edited" | "torn" | "misplaced";

export type EntryHost = { name: string, address: string | null, status: EntryStatus,
/**
 * Of a change.
 */
outcome: string | null, };

/**
 * A request is of the last kind that any of its records has.
 */
export type EntryKind = "session" | "control" | "command" | "agent" | "file" | "job" | "batch" | "survey" | "change" | "damage";

export type EntryMatch = { step: number, host: string | null,
/**
 * From 0.
 */
line: number, text: string, };

export type EntryPage = {
/**
 * Of all that match.
 */
total: number,
/**
 * Newest first, each with at most 8 of its steps.
 */
entries: Array<Entry>,
/**
 * The oldest archives, if the log is past the size that is read.
 */
filesLeftOut: number, auditEnabled: boolean, recordingEnabled: boolean, };

/**
 * In rising order of weight: a request stands as the weightiest of its parts.
 */
export type EntryStatus = "ok" | "not_run" | "unapproved" | "waiting" | "interrupted" | "blocked" | "denied" | "failed" | "timeout" | "rolled_back" | "unknown" | "unfinished" | "unreadable";

export type EntryStep = {
/**
 * The number of its record within the entry.
 */
step: number, role: StepRole, host: string | null, user: string | null,
/**
 * Who approved or denied this step.
 */
approver: string | null, cwd: string | null, command: string, status: EntryStatus, exitCode: number | null, errorCode: string | null, message: string | null, startedAt: string, durationMs: number | null,
/**
 * Null if no output was kept.
 */
outputLines: number | null, };

export type ErrorCode = "TOKEN_INVALID" | "TOKEN_EXPIRED" | "OPERATOR_REQUIRED" | "FOREIGN_REQUEST" | "CREDENTIAL_WRITE_DISABLED" | "INSTANCE_GONE" | "INVALID_ARGUMENT" | "TAB_ALWAYS_VISIBLE" | "BODY_TOO_LARGE" | "NOT_FOUND" | "PROFILE_NOT_FOUND" | "TOO_MANY_VIEWERS" | "PREFS_FILE_UNREADABLE" | "PREFS_WRITE_FAILED" | "PROFILES_FILE_UNREADABLE" | "ACCOUNT_WRITE_FAILED" | "AUDIT_UNAVAILABLE" | "FAILED";

export type Finding = { file: string, line: number, problem: string, };

export type Grant = { id: string, command: string, detached: boolean,
/**
 * Those of the request.
 */
hosts: Array<string>,
/**
 * Further hosts.
 */
patterns: Array<string>, users: Array<string>, directories: Array<string>,
/**
 * On a shared server, the one token whose requests it serves.
 */
tokenName: string | null, person: string, comment: string | null, seconds: number, expiresInSeconds: number, };

export type Grants = { grants: Array<Grant>, rules: Array<KeptRule>,
/**
 * Why a file cannot be read. Nothing in it is in force.
 */
problems: Array<string>, };

export type HarnessFailure = { harness: string, message: string, };

export type HostChange = { id: string,
/**
 * Equal only for the same conversation, in any process.
 */
conversation: string,
/**
 * The conversation, for a reader.
 */
who: string, host: Machine, account: string,
/**
 * Redacted.
 */
command: string,
/**
 * When it was sent, and later when it ended.
 */
at: Time, };

/**
 * As it describes itself. It may be of another release.
 */
export type Instance = { pid: number, bootId: string, port: number, role: 'owner' | 'follower', startedAt: string, ageMs: number, self: boolean,
/**
 * True: reach it with `inst=`. False (`stableUrl: false`): only a plain link to `url`, with no token.
 */
relayed: boolean, url: string, state: ShellState, target: string | null,
/**
 * The name of its MCP client, and of the folder that it was started in.
 */
client: string | null, folder: string | null, sessions: number,
/**
 * Approvals and logins' questions that wait there.
 */
approvals: number, };

export type Instances = { selfPid: number, selfPort: number, selfRole: Instance['role'],
/**
 * The one that answered comes first.
 */
instances: Array<Instance>, };

export type Integrity = "ok" | "corrupt";

export type Interrupted = { interrupted: boolean, verified: boolean, jobsStopped: number, };

export type Job = { id: string, sessionId: string, state: JobState, target: string, hostname: string | null, command: string,
/**
 * The passing of time is not pushed: count from here while the job runs.
 */
startedAt: string, elapsedMs: number, bytes: number, exitCode: number | null,
/**
 * The last 400 characters of output.
 */
tail: string, };

export type JobState = "WAITING" | "RUNNING" | "STOPPING" | "STOPPED" | "EXITED" | "LOST";

export type JobStopped = { stopped: boolean, state: JobState, };

export type KeptRule = { id: string, command: string,
/**
 * As an entry of `commandRules`.
 */
rule: string, person: string, comment: string | null, keptAt: string, };

export type KnownHost = {
/**
 * `host:port`
 */
host: string, algorithm: string | null, fingerprint: string, firstSeenAt: string | null, source: string | null, };

export type KnownHosts = { hosts: Array<KnownHost>, integrity: Integrity, problem: string | null, storePathHint: string, };

export type ListingHealth = "ok" | "ASSET_LIST_EMPTY" | "ASSET_CAPTURE_INCOMPLETE";

/**
 * A host, whichever route, spelling or account led to it.
 */
export type Machine = { name: string, address: string, hostname: string, };

export type Note = { id: string, kind: NoteKind, message: string,
/**
 * The board, to which `paths` are relative.
 */
cwd: string, paths: Array<string>, authorSessionId: string, authorHarness?: string, source: NoteSource, createdAt: Time, updatedAt: Time, expiresAt: Time, };

export type NoteKind = "avoid" | "working" | "handoff" | "info";

export type NoteSource = "manual" | "hook";

export type Notice = { title: string, body: string, severity: Severity, at: Time, };

/**
 * Where a listing or a topology came from.
 */
export type Origin = {
/**
 * This process has none of its own, so it shows the one kept for its login.
 */
restored: boolean,
/**
 * Why the kept one cannot be read.
 */
problem: string | null, };

/**
 * Records by what has become of their output. Altered or missing output is a finding instead.
 */
export type OutputCounts = { kept: number, expired: number,
/**
 * The whole folder of output is not there.
 */
absent: number, };

export type OutputLines = { state: OutputState, total: number, from: number, lines: Array<string>, };

export type OutputState = "kept" | "none" | "expired" | "missing" | "altered";

export type Participant = { sessionId: string, harness: string | null, cwd: string, lastSeen: Time, };

/**
 * Its JSON is only the name of the variant.
 */
export type PasswordState = "saved" | "none" | "unusable";

export type Permission = { id: string, type: string, description: string, toolName?: string, };

/**
 * Which risks run, are asked about, or are blocked. The strictest is the least.
 */
export type PermissionMode = "READ_ONLY" | "AUTO" | "FULL_ACCESS";

export type Piloted = { sessionId: string, harness: string | null,
/**
 * Null follows `onByDefault`.
 */
switch: boolean | null, continuations: number, notice: Notice | null,
/**
 * Only while it is open.
 */
question: AutopilotQuestion | null, updatedAt: Time, };

export type Question = { id: string, kind: QuestionKind,
/**
 * What the answer unlocks: `user@host:port`, or a key's file.
 */
subject: string,
/**
 * The server's own words, made safe to show.
 */
prompt: string,
/**
 * The server's banner and instructions so far, made safe to show.
 */
instructions: string, choices: Array<string>,
/**
 * The last answer did not work.
 */
again: boolean,
/**
 * The last answer was a code that had been used, so it was not sent.
 */
alreadyUsed: boolean, };

export type QuestionKind = "mfaCode" | "mfaMethod" | "passphrase" | "password" | "username" | "loginReview" | "reviewer" | "confirmation" | "other";

export type Restart = { at: string, kind: ActorKind, label: string, reason: string, };

/**
 * Ordered from harmless to worst, so that a chain of commands takes the maximum of its parts.
 */
export type Risk = "READ" | "PRIVILEGED_READ" | "UNKNOWN" | "MODIFY" | "DANGEROUS";

export type Role = "view" | "operator";

/**
 * Follows the topic `agents`, as does `Conversation`.
 */
export type Roster = { harnesses: Array<string>,
/**
 * The newest 200 of `total`, and any other that is at work.
 */
sessions: Array<AgentSession>, total: number, failures: Array<HarnessFailure>, };

export type Rules = {
/**
 * Of a host that no policy names.
 */
mode: PermissionMode, source: string, policies: number,
/**
 * Why the files and the rules in force differ.
 */
problems: Array<string>, };

export type RunningCommand = { number: number, host: string, user: string | null, command: string, startedAt: string, chars: number, isStopping: boolean, };

export type RunningOutput = { text: string, from: number, next: number, };

export type RunningRequest = {
/**
 * That of its entry, which may not be there yet.
 */
id: string, conversation: EntryConversation, tool: string | null, what: string, target: string, reason: string | null, jobId: string | null, startedAt: string,
/**
 * For a person.
 */
isWaiting: boolean,
/**
 * Commands that have not been typed yet.
 */
queued: number,
/**
 * The first 64 that have. One leaves this list once its record is in the log.
 */
commands: Array<RunningCommand>, };

export type RunningStopped = { stopped: number, verified: boolean, };

export type Sent = { delivery: Delivery, note: string, };

/**
 * `hello` comes first. Each state message then comes once, and again whole whenever it changes.
 */
export type ServerMessage = { "type": "hello", access: Access, } | { "type": "terminal", sessionId: string,
/**
 * The events between the cursor and the first of `events` that are no longer kept.
 */
gap: number, events: Array<TerminalEvent>, } | { "type": "commandEnded", command: CommandEnd, } | { "type": "sessions", sessions: Array<Session>, } | { "type": "jobs", jobs: Array<Job>, } | { "type": "running", running: Array<RunningRequest>, } | { "type": "approvals", approvals: Array<Approval>, } | { "type": "questions", questions: Array<Question>, } | { "type": "auditLoss", auditLoss: AuditLoss, } | { "type": "supervision", supervision: Supervision, } | { "type": "instances", instances: Instances, } | { "type": "changed", topic: Topic, };

/**
 * One conversation.
 */
export type Session = { id: string, conversation: EntryConversation, startedAt: string, status: SessionStatus, lastUsedAt: string, lastSeq: number, };

export type SessionStatus = { state: ShellState, target: string | null, hostname: string | null, user: string | null, pwd: string | null, reconnectCount: number,
/**
 * A command, job or survey is at work, so Interrupt has something to stop.
 */
busy: boolean, };

export type SessionWithEvents = { events: Array<TerminalEvent>, id: string, conversation: EntryConversation, startedAt: string, status: SessionStatus, lastUsedAt: string, lastSeq: number, };

export type Setting = { key: string,
/**
 * Never a secret.
 */
value: string, source: Source, };

export type Settings = {
/**
 * `host`, `port`, `username` and `password`.
 */
connection: Array<Setting>,
/**
 * Every other key.
 */
policy: Array<Setting>, configFile: string | null, warnings: Array<string>,
/**
 * Of the login in use. Only an operator is told.
 */
weakPassword: Weakness | null, knownHosts: KnownHosts, accounts: Accounts, consoleTabs: Tabs, };

export type Severity = "low" | "medium" | "high";

export type ShellState = "DISCONNECTED" | "CONNECTING" | "JUMPSERVER_MENU" | "ENTERING_ASSET" | "ASSET_SHELL" | "COMMAND_RUNNING";

export type ShownChange = {
/**
 * The id of the change that this one takes back.
 */
undoes: string | null,
/**
 * It only fetches files.
 */
isDownload: boolean,
/**
 * In the caller's own words.
 */
statedReason: string | null, riskReason: string,
/**
 * In the order in which they are changed.
 */
hosts: Array<ShownHost>,
/**
 * How many hosts each wave has.
 */
waves: Array<number>,
/**
 * In order. A step comes once for each set of hosts on which it is the same.
 */
steps: Array<ShownStep>,
/**
 * Unified hunks, each distinct text once.
 */
diffs: Array<string>, check: string | null,
/**
 * Otherwise hosts stay as they are after a failure.
 */
rollsBack: boolean, revertAfterSeconds: number | null,
/**
 * A mask in one of its commands covers shell syntax, so more may run than is shown.
 */
masksShellSyntax: boolean, };

export type ShownHost = { name: string,
/**
 * The name with the address and the hostname.
 */
label: string, account: string, cwd: string, };

export type ShownStep = {
/**
 * From 1.
 */
number: number,
/**
 * Indexes into the change's hosts.
 */
hosts: Array<number>, deed: Deed, };

export type Source = "flag" | "env" | "config" | "default" | "profile";

/**
 * Lists are largest first, except those of days and hours.
 */
export type Statistics = { total: Tally,
/**
 * Distinct hosts and days.
 */
hosts: number, days: number, byStatus: Array<Tally>, byKind: Array<Tally>, byRisk: Array<Tally>, byOperation: Array<Tally>,
/**
 * The top 20, each request as it went on that host.
 */
byHost: Array<Tally>, byApprover: Array<Tally>,
/**
 * The last 90 days of the span, as `YYYY-MM-DD`. A request counts in each day and hour that it touches.
 */
byDay: Array<Tally>,
/**
 * As `YYYY-MM-DD HH:00`. Empty if the span is over three days.
 */
byHour: Array<Tally>, };

/**
 * Of all requests, in the shape that jumpserver-mcp gave. `/api/history/stats` has more, and takes filters.
 */
export type Stats = { total: number,
/**
 * Non-zero exits, errors and refusals.
 */
failed: number,
/**
 * Blocked, or denied by a person.
 */
refused: number,
/**
 * Distinct targets and days.
 */
targets: number, days: number,
/**
 * Largest first; `byTarget` has the top 10.
 */
byRisk: Array<Count>, byOperation: Array<Count>, byTarget: Array<Count>,
/**
 * The last 14 days, oldest first, empty ones included.
 */
byDay: Array<Day>, };

export type StepRole = "command" | "diff" | "internal";

/**
 * A corrupt store reads as empty, refuses writes, and says why in `problem`.
 */
export type StoreHealth = { integrity: Integrity, problem: string | null, storePathHint: string, };

export type Supervision = { root: ActorNode,
/**
 * Newest first.
 */
restarts: Array<Restart>, };

/**
 * `config` and `always` are locked.
 */
export type TabSource = "config" | "local" | "default" | "always";

export type TabSwitched = { visible: TabId[], hidden: TabId[], sources: Partial<Record<TabId, TabSource>>, integrity: Integrity, problem: string | null, storePathHint: string, ok: true, };

/**
 * A tab whose toolset is off is in none of these.
 */
export type Tabs = { visible: TabId[], hidden: TabId[], sources: Partial<Record<TabId, TabSource>>, integrity: Integrity, problem: string | null, storePathHint: string, };

export type Tally = { key: string, requests: number, changes: number, failed: number, refused: number, };

export type TerminalEvent = { seq: number, timestamp: string,
/**
 * [`MAIN_SHELL`], a job's id, or a survey's id and target.
 */
shell: string, } & ({ "type": "input", text: string, } | { "type": "output", text: string, } | { "type": "state", from: ShellState, to: ShellState, } | { "type": "target", target: string, hostname: string, } | { "type": "error", message: string, });

export type Terminals = { sessions: Array<SessionWithEvents>, };

/**
 * Written in ISO 8601, in UTC.
 */
export type Time = string;

/**
 * What to fetch again if it is on screen. `audit` covers stats too, and `rules` covers grants, assets and settings.
 * After a reconnect, assume that all changed.
 */
export type Topic = "audit" | "assets" | "topology" | "settings" | "agents" | "board" | "changes" | "rules";

export type Topology = {
/**
 * Null before the first survey.
 */
updatedAt: string | null, origin: Origin, group: string | null, targets: Array<string>, nodes: Array<TopologyNode>, edges: Array<TopologyEdge>, warnings: Array<string>, profiles: Array<string>, durationMs: number | null, };

/**
 * An edge with targets in place of positions.
 */
export type TopologyEdge = { from: string, to: string, type: EdgeKind, port: number | null, confidence: Confidence, evidence: Array<string>, };

export type TopologyNode = { target: string, hostname: string | null, reachable: boolean, error: string | null, roles: Array<string> | null, os: string | null, kernel: string | null, uptime: string | null, load: [number, number, number] | null, cores: number | null, memoryUsedPct: number | null, ports: Array<number> | null, ips: Array<string> | null, services: number | null, processes: number | null, containers: number | null, };

export type Unavailable = "no-judge" | "read-only";

/**
 * The latest undo of a change that was asked for in this instance's console.
 */
export type Undo = { changeId: string,
/**
 * Null while it is planned, waits for its approval, or runs.
 */
result: UndoResult | null, };

export type UndoResult = { ok: boolean,
/**
 * In English, as the tool `undo` gives it.
 */
text: string, };

/**
 * Why masking serves a password badly.
 */
export type Weakness = "tooShort" | "ordinary";
