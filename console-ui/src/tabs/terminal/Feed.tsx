import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { get } from "../../api/client";
import { useResource } from "../../api/useResource";
import { Dot } from "../../components/Badge";
import { Button } from "../../components/controls";
import { Notice } from "../../components/layout";
import { t } from "../../i18n";
import { Coverage } from "../../record/Coverage";
import { printable } from "../../unprintable";
import { Block, blockId } from "./Block";
import { useFollowing } from "./useFollowing";
import { useRequests } from "./useRequests";

const PAGE = 50;
/** The most requests on screen. Going further back lets go of the newest. */
const MAX_REQUESTS = 500;

/** The newest `limit` requests, after `skip` newer ones. */
const LATEST = { limit: PAGE, skip: 0 };

/** A conversation's requests, or with none named everyone's, oldest first. */
export function Feed({ conversation, whenEmpty }: { conversation?: string; whenEmpty: ComponentChildren }) {
  const screen = useRef<HTMLDivElement>(null);
  const following = useFollowing(screen);
  const [range, setRange] = useState(LATEST);
  const last = useRef<{ total: number; range: typeof range }>(undefined);
  const load = async () => {
    const askedAt = performance.now();
    let asked = last.current?.range ?? range;
    let page = await get("/api/history", { conversation, ...asked });
    const arrived = page.total - (last.current?.total ?? page.total);
    // New requests must not push out the ones that a person has scrolled up to read.
    if (arrived > 0 && (!following.peek() || asked.skip > 0)) {
      asked = widened(asked, arrived);
      page = await get("/api/history", { conversation, ...asked });
    }
    if (wanted.current === range) last.current = { total: page.total, range: asked };
    return { ...page, ...asked, askedAt, range };
  };
  const wanted = useRef(range);
  const { data, error } = useResource("audit", load, [range]);
  const requests = useRequests(data, (live) => !conversation || live.conversation.key === conversation);

  /** The block that stays in place while others are loaded around it. */
  const anchor = useRef<{ id: string; top: number }>(undefined);
  const topOf = (id: string) => document.getElementById(blockId(id))?.getBoundingClientRect().top;
  const move = (next: typeof range, anchorId?: string) => {
    anchor.current = anchorId ? { id: anchorId, top: topOf(anchorId) ?? 0 } : undefined;
    following.value = !anchorId;
    last.current = undefined;
    setRange((wanted.current = { ...next }));
  };
  useLayoutEffect(() => {
    const { id, top } = anchor.current ?? { id: "", top: 0 };
    screen.current?.scrollBy(0, (topOf(id) ?? top) - top);
  }, [data?.range]);

  const earlier = data ? data.total - data.skip - data.entries.length : 0;
  const reveal = (id: string) => {
    following.value = false;
    document.getElementById(blockId(id))?.focus({ preventScroll: true });
    document.getElementById(blockId(id))?.scrollIntoView();
  };
  return (
    <>
      <div ref={screen} class="screen" role="region" aria-label={t("terminal.screen")} tabIndex={0}>
        <div>
          {data && earlier > 0 && (
            <Button
              label={t("terminal.earlier", { count: earlier })}
              look="quiet"
              onClick={() => move(widened(data, PAGE), data.entries.at(-1)?.id)}
            />
          )}
          {requests.map((request) => (
            <Block key={request.id} request={request} showsConversation={!conversation} />
          ))}
          {data && data.skip > 0 && (
            <Button
              label={t("terminal.later", { count: data.skip })}
              look="quiet"
              onClick={() => move({ limit: data.limit, skip: Math.max(0, data.skip - PAGE) }, data.entries[0]?.id)}
            />
          )}
          {data && requests.length === 0 && whenEmpty}
          <Coverage page={data} tab="terminal" />
          {error && <Notice tone="danger">{error}</Notice>}
        </div>
      </div>
      <footer class="terminal-foot">
        <ul class="grow" aria-label={t("terminal.running")}>
          {requests.map(
            ({ id, live, hasEnded }) =>
              live &&
              !hasEnded && (
                <li key={id}>
                  <button type="button" class="mono" title={t("terminal.reveal")} onClick={() => reveal(id)}>
                    <Dot tone={live.isWaiting ? "caution" : "accent"} pulse />
                    <span class="clip">{printable(`${live.target} ${live.what}`)}</span>
                  </button>
                </li>
              ),
          )}
        </ul>
        <Button
          label={t("terminal.follow")}
          icon="follow"
          look="quiet"
          compact="narrow"
          pressed={following.value && !data?.skip}
          onClick={() => (data?.skip ? move(LATEST) : (following.value = !following.value))}
        />
      </footer>
    </>
  );
}

/** Reaches `more` requests further back. */
function widened({ limit, skip }: typeof LATEST, more: number): typeof LATEST {
  const next = Math.min(MAX_REQUESTS, limit + more);
  return { limit: next, skip: skip + limit + more - next };
}
