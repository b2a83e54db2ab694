import { useEffect, useState } from "preact/hooks";
import type { ConversationSummary, EntryConversation } from "../../api-types";
import { get } from "../../api/client";
import { useResource } from "../../api/useResource";
import { Button, Search } from "../../components/controls";
import { Empty } from "../../components/layout";
import { t } from "../../i18n";
import { params, setParams } from "../../state/address";
import { sessions } from "../../state/live";
import { ALL, ConversationPicker, showConversation } from "./ConversationPicker";
import { Feed } from "./Feed";
import { OneRequest } from "./OneRequest";
import { Replay } from "./Replay";
import { SearchResults } from "./SearchResults";

const TYPING_PAUSE_MS = 300;

/** This instance's latest conversation. Once shown it stays, also when another becomes busier or it ends. */
function useOwnConversation(): EntryConversation | undefined {
  const [shown, setShown] = useState<EntryConversation>();
  const all = sessions.value.toSorted((a, b) => b.lastUsedAt.localeCompare(a.lastUsedAt));
  const session = all.find(({ conversation }) => conversation.key === shown?.key) ?? all[0];
  if (session && session.conversation.key !== shown?.key) setShown(session.conversation);
  return session?.conversation ?? shown;
}

export function TerminalTab() {
  const { conversation: chosen, entry, text, only, step, line, replay } = params.value;
  const own = useOwnConversation();
  const listed = useResource("audit", () => get("/api/history/conversations")).data ?? [];
  const shown = chosen ?? own?.key;
  const conversation = shown === ALL ? undefined : shown;
  const recording = entry ? { id: entry } : conversation && { conversation };

  const body = () => {
    if (replay && recording) return <Replay key={JSON.stringify(recording)} recording={recording} />;
    if (entry) {
      const place = { step: whole(step), line: whole(line), highlight: text };
      return <OneRequest key={entry} id={entry} place={place} />;
    }
    if (text?.trim()) {
      const query = { text, conversation: only && conversation };
      return <SearchResults key={JSON.stringify(query)} query={query} canNarrow={!!conversation} />;
    }
    const waiting = <Waiting latest={listed.find((one) => one.conversation.key !== shown)} />;
    return shown ? <Feed key={shown} conversation={conversation} whenEmpty={waiting} /> : waiting;
  };
  return (
    <div class="page filled">
      <h1 class="unseen">{t("tab.terminal")}</h1>
      <div class="card terminal">
        <header class="card-head">
          <ConversationPicker shown={shown} listed={listed} />
          <SearchField text={text ?? ""} />
          <Button
            label={t("replay.open")}
            icon="play"
            compact="narrow"
            pressed={!!replay}
            disabled={!recording}
            onClick={() => setParams({ replay: !replay })}
          />
        </header>
        {body()}
      </div>
    </div>
  );
}

const whole = (digits: string | undefined) => (/^\d{1,9}$/.test(digits ?? "") ? Number(digits) : undefined);

function SearchField({ text }: { text: string }) {
  const [typed, setTyped] = useState<string>();
  useEffect(() => {
    if (typed === undefined) return undefined;
    const timer = setTimeout(() => {
      setParams({ text: typed, entry: null, step: null, line: null, replay: null }, text ? "replace" : "push");
      setTyped((latest) => (latest === typed ? undefined : latest));
    }, TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return <Search label={t("search.label")} value={typed ?? text} onChange={setTyped} />;
}

function Waiting({ latest }: { latest: ConversationSummary | undefined }) {
  return (
    <Empty icon="terminal" title={t("terminal.empty")} hint={t("terminal.emptyHint")}>
      {latest && <Button label={t("terminal.openLatest")} onClick={() => showConversation(latest.conversation.key)} />}
    </Empty>
  );
}
