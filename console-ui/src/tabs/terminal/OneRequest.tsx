import { get } from "../../api/client";
import { Refusal } from "../../api/http";
import { useResource } from "../../api/useResource";
import { Button } from "../../components/controls";
import { Notice } from "../../components/layout";
import { t } from "../../i18n";
import { setParams } from "../../state/address";
import { Block } from "./Block";
import { ALL, showConversation } from "./ConversationPicker";
import type { Place } from "./Steps";
import { useRequests } from "./useRequests";

async function load(id: string) {
  const askedAt = performance.now();
  try {
    return { askedAt, entries: [await get("/api/history/entry", { id })] };
  } catch (error) {
    // A request that has only just begun is not on record yet.
    if (error instanceof Refusal && error.code === "NOT_FOUND") return { askedAt, entries: [] };
    throw error;
  }
}

/** The request that a link or a search has led to. */
export function OneRequest({ id, place }: { id: string; place: Place }) {
  const { data, error } = useResource("audit", () => load(id));
  const [request] = useRequests(data, (live) => live.id === (data?.entries[0]?.id ?? id));
  const conversation = (request?.entry ?? request?.live)?.conversation;
  return (
    <>
      <div class="terminal-bar">
        {place.highlight && (
          <Button
            label={t("search.back")}
            icon="left"
            look="quiet"
            onClick={() => setParams({ entry: null, step: null, line: null })}
          />
        )}
        <Button
          label={t(conversation ? "terminal.openConversation" : "terminal.all")}
          icon="terminal"
          look="quiet"
          onClick={() => showConversation(conversation?.key ?? ALL)}
        />
      </div>
      <div class="screen" role="region" aria-label={t("terminal.screen")} tabIndex={0}>
        <div>
          {error && <Notice tone="danger">{error}</Notice>}
          {data && !request && <Notice tone="caution">{t("terminal.noEntry")}</Notice>}
          {request && <Block request={request} place={place} showsConversation />}
        </div>
      </div>
    </>
  );
}
