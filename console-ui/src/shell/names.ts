// What people call an instance or a live conversation.
import type { Instance } from "../api-types";
import { recentTime } from "../format";
import { t } from "../i18n";
import { conversationLabel } from "../record/names";
import { instances, sessions } from "../state/live";

function plainLabel({ pid, client, folder }: Instance): string {
  if (!client && !folder) return t("instance.name", { pid: String(pid) });
  return conversationLabel({ key: "", name: "", client, folder, tokenName: null });
}

export function labelWithStart(instance: Instance): string {
  return t("instance.started", { name: plainLabel(instance), time: recentTime(instance.startedAt) });
}

/** Its client and folder, with only as much more as tells it from the others. */
export function instanceLabel(instance: Instance): string {
  const others = instances.value.filter(({ pid }) => pid !== instance.pid);
  const distinct = [plainLabel, labelWithStart].find((label) =>
    others.every((other) => label(other) !== label(instance)),
  );
  return distinct?.(instance) ?? `${labelWithStart(instance)} #${instance.pid}`;
}

/** By a conversation's id, which is all there is to show of one that has ended. */
export function sessionLabel(id: string): string {
  const session = sessions.value.find((one) => one.id === id);
  return session ? conversationLabel(session.conversation) : id;
}
