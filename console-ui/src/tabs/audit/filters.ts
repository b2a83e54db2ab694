// The conditions in force on the Audit and Stats tabs. They live in the address, under the names that the server takes.
import type { HistoryQuery } from "../../api-types";
import { useResource } from "../../api/useResource";
import { linkTo, params, setParams, type ParamChanges } from "../../state/address";

export const FLAGS = ["changesOnly", "failedOnly", "refusedOnly"] as const;
/** These have no control of their own: they come from a link, and show as chips. */
export const LINKED = ["status", "risk", "approver", "conversation"] as const;
const NAMES = ["hosts", "since", "until", "kind", "text", ...FLAGS, ...LINKED] as const;

export type Filters = Partial<Record<keyof HistoryQuery, string>>;

/** As they were typed or linked. The server says which are wrong. */
export function filters(): Filters {
  const given = NAMES.map((name) => [name, params.value[name] ?? ""] as const);
  return Object.fromEntries(given.filter(([, value]) => value !== ""));
}

export const isFiltered = (): boolean => Object.keys(filters()).length > 0;
export const historyQuery = () => filters() as HistoryQuery;

export const NO_ENTRY = { entry: null, step: null, line: null };

/** Other conditions give another list, so the page number and the opened entry go. */
export function setFilters(changes: ParamChanges, how?: "push" | "replace"): void {
  setParams({ ...changes, ...NO_ENTRY, page: null }, how);
}

export function clearFilters(): void {
  setFilters(Object.fromEntries(NAMES.map((name) => [name, null])));
}

/** The Audit with the conditions in force, and `more` laid over them. */
export const auditLink = (more: Filters = {}): string => linkTo("audit", { ...filters(), ...more });

/**
 * The answer to `query`, kept up to date. The answer to an earlier query stays until the new one comes, marked as
 * stale, but never under an error, where it would pass for what matches.
 */
export function useAnswer<Query, Data>(query: Query, load: (query: Query) => Promise<Data>) {
  const asked = JSON.stringify(query);
  const { data, error } = useResource("audit", async () => ({ asked, answer: await load(query) }), [asked]);
  const isStale = data?.asked !== asked;
  return { data: isStale && error ? undefined : data?.answer, error, isStale: isStale && !error };
}
