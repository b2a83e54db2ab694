import type { EntryStatus } from "../api-types";
import { Badge, type Tone } from "../components/Badge";
import type { IconName } from "../components/Icon";
import { t } from "../i18n";

/** Each ending has its own words and shape, so that none is told by colour alone. */
const looks: Record<EntryStatus, [Tone, IconName]> = {
  ok: ["good", "check"],
  failed: ["danger", "close"],
  timeout: ["danger", "clock"],
  unknown: ["danger", "warning"],
  rolled_back: ["danger", "undo"],
  interrupted: ["caution", "stop"],
  waiting: ["caution", "pause"],
  unfinished: ["neutral", "jobs"],
  denied: ["special", "clear"],
  blocked: ["special", "shield"],
  not_run: ["neutral", "close"],
  unapproved: ["special", "lock"],
  unreadable: ["danger", "eye"],
};

const UNREACHABLE = ["ASSET_UNREACHABLE", "ASSET_ENTER_TIMEOUT", "CONNECTION_TIMEOUT"];

export const statusTone = (status: EntryStatus): Tone => looks[status][0];

interface Props {
  status: EntryStatus;
  exitCode?: number | null;
  errorCode?: string | null;
}

export function EntryStatusBadge({ status, exitCode, errorCode }: Props) {
  const [tone, icon] = looks[status];
  const unreachable = status === "failed" && UNREACHABLE.includes(errorCode ?? "");
  // A request can fail although its last command exited with 0, and the other way round.
  const byExitCode = (status === "ok" && exitCode === 0) || (status === "failed" && !!exitCode);
  const words = byExitCode ? t("status.exit", { code: String(exitCode) }) : t(`status.${status}`);
  return (
    <Badge tone={tone} icon={unreachable ? "offline" : icon} title={errorCode ?? undefined}>
      {unreachable ? t("status.unreachable") : words}
    </Badge>
  );
}
