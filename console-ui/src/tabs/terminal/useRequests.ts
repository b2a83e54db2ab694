// Joins the record's entries with the requests that are under way.
import { useEffect, useRef } from "preact/hooks";
import type { Entry, RunningRequest } from "../../api-types";
import { markChanged, running } from "../../state/live";

/** One request: on record, under way, or both. */
export type Request = { id: string; startedAt: string; hasEnded?: boolean } & (
  { entry: Entry; live?: RunningRequest } | { entry?: undefined; live: RunningRequest }
);

/** Entries, and the `performance.now()` at which they were asked for. */
export interface Fetched {
  entries: Entry[];
  askedAt: number;
}

/** Oldest first. A request that has ended stays as it last was until entries are fetched again, so it does not blink. */
export function useRequests(fetched: Fetched | undefined, belongs: (live: RunningRequest) => boolean): Request[] {
  const seen = useRef(new Map<string, { live: RunningRequest; endedAt?: number }>()).current;
  const now = running.value.filter(belongs);
  for (const [id, one] of seen) {
    if (now.some((live) => live.id === id)) continue;
    one.endedAt ??= performance.now();
    if (fetched && fetched.askedAt >= one.endedAt) seen.delete(id);
  }
  for (const live of now) seen.set(live.id, { live });
  const ended = [...seen].filter(([, one]) => one.endedAt !== undefined).map(([id]) => id);
  useEffect(() => {
    if (ended.length > 0) markChanged("audit");
  }, [ended.join()]);

  const requests = new Map<string, Request>();
  for (const entry of fetched?.entries.toReversed() ?? [])
    requests.set(entry.id, { id: entry.id, startedAt: entry.startedAt, entry });
  for (const [id, { live, endedAt }] of seen) {
    const recorded = requests.get(id) ?? { id, startedAt: live.startedAt };
    requests.set(id, { ...recorded, live, hasEnded: endedAt !== undefined });
  }
  return [...requests.values()].sort((a, b) => Date.parse(a.startedAt) - Date.parse(b.startedAt));
}
