import type { ConversationSummary } from "../../api-types";
import { recentTime } from "../../format";
import { t } from "../../i18n";
import { conversationLabel } from "../../record/names";
import { linkTo } from "../../state/address";
import { sessions } from "../../state/live";

/** In the address, in place of a conversation's key. */
export const ALL = "all";

export function showConversation(conversation: string): void {
  location.hash = linkTo("terminal", { conversation });
}

export function ConversationPicker({ shown = "", listed }: { shown?: string; listed: ConversationSummary[] }) {
  const own = sessions.value;
  const others = listed.filter((one) => !own.some((session) => session.conversation.key === one.conversation.key));
  const isListed = shown === ALL || [...own, ...others].some((one) => one.conversation.key === shown);
  return (
    <select
      class="input"
      aria-label={t("field.conversation")}
      value={shown}
      onChange={(event) => showConversation(event.currentTarget.value)}
    >
      {own.length === 0 && <option value="">{t("terminal.next")}</option>}
      {shown && !isListed && <option value={shown}>{t("terminal.unlisted")}</option>}
      {own.length > 0 && (
        <optgroup label={t("terminal.own")}>
          {own.map(({ conversation, startedAt }) => (
            <option key={conversation.key} value={conversation.key}>
              {`${conversationLabel(conversation)} · ${recentTime(startedAt)}`}
            </option>
          ))}
        </optgroup>
      )}
      <option value={ALL}>{t("terminal.all")}</option>
      {others.length > 0 && (
        <optgroup label={t("terminal.others")}>
          {others.map(({ conversation, startedAt, requests, failed }) => (
            <option key={conversation.key} value={conversation.key}>
              {[conversationLabel(conversation), recentTime(startedAt), t("terminal.requests", { count: requests })]
                .concat(failed > 0 ? t("terminal.failed", { count: failed }) : [])
                .join(" · ")}
            </option>
          ))}
        </optgroup>
      )}
    </select>
  );
}
