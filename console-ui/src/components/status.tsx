// The colour and name of every risk and state, so that each looks the same on every tab.
import type { JobState, PermissionMode, ShellState } from "../api-types";
import { named } from "../i18n";
import { Badge, Dot, type Tone } from "./Badge";

const riskTones = new Map<string, Tone>([
  ["READ", "good"],
  ["PRIVILEGED_READ", "accent"],
  ["MODIFY", "caution"],
  ["DANGEROUS", "danger"],
  ["UNKNOWN", "special"],
]);

export const riskTone = (risk: string): Tone => riskTones.get(risk) ?? "neutral";

export function RiskBadge({ risk }: { risk: string }) {
  return (
    <Badge tone={riskTone(risk)} title={risk}>
      {named("risk", risk)}
    </Badge>
  );
}

const modeTones: Record<PermissionMode, Tone> = { READ_ONLY: "good", AUTO: "caution", FULL_ACCESS: "danger" };

export function ModeBadge({ mode, title = mode }: { mode: PermissionMode; title?: string }) {
  return (
    <Badge tone={modeTones[mode]} title={title}>
      {named("mode", mode)}
    </Badge>
  );
}

export const stateTones: Record<ShellState, Tone> = {
  DISCONNECTED: "neutral",
  CONNECTING: "caution",
  JUMPSERVER_MENU: "special",
  ENTERING_ASSET: "caution",
  ASSET_SHELL: "good",
  COMMAND_RUNNING: "accent",
};

export function StateBadge({ state }: { state: ShellState }) {
  return (
    <Badge tone={stateTones[state]} title={state}>
      <Dot tone={stateTones[state]} pulse={state === "COMMAND_RUNNING"} />
      {named("state", state)}
    </Badge>
  );
}

export const jobTones: Record<JobState, Tone> = {
  RUNNING: "accent",
  WAITING: "caution",
  STOPPING: "caution",
  STOPPED: "neutral",
  EXITED: "good",
  LOST: "danger",
};
