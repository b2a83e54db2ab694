import { useState } from "preact/hooks";
import type { Entry } from "../../api-types";
import { get } from "../../api/client";
import { useAnswer } from "../../api/useAnswer";
import { Pager } from "../../components/controls";
import { Notice } from "../../components/layout";
import { Verbatim } from "../../components/text";
import { t } from "../../i18n";
import { Marked } from "../../record/Lines";
import { conversationLabel, entryTitle } from "../../record/names";
import { EntryStatusBadge, statusTone } from "../../record/Status";
import { linkTo, params, setParams } from "../../state/address";
import { hostsOf } from "./Block";
import { Coverage } from "../../record/Coverage";
import { Heading } from "./Heading";

const PAGE = 50;

/** Newest first. They are not fetched again as the record grows, since a search can take seconds. */
export function SearchResults({
  query,
  canNarrow,
}: {
  query: { text: string; conversation?: string };
  canNarrow: boolean;
}) {
  const [skip, setSkip] = useState(0);
  const load = async () => ({ ...(await get("/api/history", { ...query, limit: PAGE, skip })), skip });
  const { data, error } = useAnswer(load, [skip]);
  const lines = data?.entries.reduce((sum, entry) => sum + entry.matchCount, 0) ?? 0;
  const counts = data && [
    t("search.requests", { count: data.total }),
    lines > 0 && t(data.total > PAGE ? "search.linesHere" : "search.lines", { count: lines }),
  ];
  return (
    <>
      <div class="terminal-bar">
        <span class="grow" role="status">
          {counts?.filter(Boolean).join(" · ") ?? (!error && t("search.busy"))}
        </span>
        {canNarrow && (
          <label class="row">
            <input
              type="checkbox"
              role="switch"
              class="switch"
              checked={!!query.conversation}
              onChange={(event) => setParams({ only: event.currentTarget.checked }, "replace")}
            />
            {t("search.only")}
          </label>
        )}
      </div>
      <div key={data?.skip} class="screen" role="region" aria-label={t("search.results")} tabIndex={0}>
        <div>
          {error && <Notice tone="danger">{error}</Notice>}
          {data?.entries.map((entry) => (
            <Result key={entry.id} entry={entry} text={query.text} />
          ))}
          <Coverage page={data} tab="terminal" />
        </div>
      </div>
      {data && data.total > PAGE && (
        <Pager
          summary={t("search.range", { first: data.skip + 1, last: data.skip + data.entries.length })}
          onBack={skip > 0 ? () => setSkip(skip - PAGE) : undefined}
          onForward={skip + PAGE < data.total ? () => setSkip(skip + PAGE) : undefined}
        />
      )}
    </>
  );
}

function Result({ entry, text }: { entry: Entry; text: string }) {
  const { id, startedAt, kind, status, exitCode, errorCode, conversation, hosts, matches, matchCount } = entry;
  const link = (step?: number, line?: number) => linkTo("terminal", { ...params.value, entry: id, step, line });
  return (
    <article class={`block ${statusTone(status)}`} aria-label={entryTitle(entry)}>
      <a class="hit" href={link(matches[0]?.step, matches[0]?.line)}>
        <Heading time={startedAt} host={hostsOf(entry)} kind={kind} command={entryTitle(entry)} highlight={text}>
          <EntryStatusBadge {...{ status, exitCode, errorCode }} />
        </Heading>
      </a>
      {conversation && <p class="remarks">{conversationLabel(conversation)}</p>}
      {matches.map(({ step, line, host, text: found }) => (
        <a key={`${step}/${line}`} class="hit" href={link(step, line)}>
          <span class="muted">
            <Verbatim text={`${hosts.length > 1 && host ? `${host}:` : ""}${line + 1}: `} />
          </span>
          <Marked text={found} highlight={text} />
        </a>
      ))}
      {matchCount > matches.length && <p class="remarks">{t("search.more", { count: matchCount - matches.length })}</p>}
    </article>
  );
}
