import type { Entry, EntryConversation } from "../api-types";
import { named, t } from "../i18n";
import { printable } from "../unprintable";

/** The name of every conversation that was given none. */
const UNNAMED = "anonymous";
/** What the record calls whoever used a view link. */
export const UNNAMED_PERSON = "a person";

/** As a person knows it: its client, the folder it was started in, and any name that it or its token was given. */
export function conversationLabel({ name, client, folder, tokenName }: EntryConversation): string {
  const parts = [client, folder?.split(/[/\\]/).findLast(Boolean), tokenName, name === UNNAMED ? null : name];
  return printable([...new Set(parts.filter(Boolean))].join(" · ")) || t("record.unnamed");
}

/** What was asked, or else the name of the act. It is a host's or an agent's text: show it with `Verbatim`. */
export function entryTitle({ what, operation, tool, kind }: Entry): string {
  const act = (kind === "survey" && tool) || named("operation", operation) || t(`kind.${kind}`);
  // An interrupt's `what` is the command that it stopped, and must not read as another run of it.
  return kind === "control" && what ? `${act}: ${what}` : what || act;
}
