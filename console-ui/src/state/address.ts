// The part of the address after the `#`: a tab and its parameters, as in `#audit?hosts=web-1&page=2`.
import { batch, computed, signal } from "@preact/signals";
import type { TabId } from "../api-types";
import { TAB_ORDER } from "../tabs/order";

export type Params = Readonly<Partial<Record<string, string>>>;
/** A value that is undefined, null, false or empty leaves its parameter out. */
export type ParamChanges = Readonly<Record<string, string | number | boolean | null | undefined>>;

/** What the address names, which may be no tab at all. */
export const wantedTab = signal("");
const query = signal("");
export const params = computed<Params>(() => Object.fromEntries(new URLSearchParams(query.value)));

/** The parameters that each tab had last. Stats shares those of Audit. */
const lastParams = signal<Partial<Record<TabId, Params>>>({});
const keeper = (tab: TabId): TabId => (tab === "stats" ? "audit" : tab);
let shownTab: TabId = "terminal";

function readAddress(): void {
  const [, name = "", rest = ""] = /^#([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  batch(() => {
    wantedTab.value = name;
    query.value = rest;
    const tab = TAB_ORDER.find((id) => id === name);
    if (tab) lastParams.value = { ...lastParams.value, [keeper(tab)]: params.value };
  });
}
readAddress();
addEventListener("hashchange", readAddress);

/** Says which tab is on screen: another stands in when the address names none, or a hidden one. */
export function noteShownTab(tab: TabId): void {
  shownTab = tab;
}

/** An `href` for `tab` with exactly these parameters. Without them, it leads back to the tab as it was left. */
export function linkTo(tab: TabId, given: ParamChanges = lastParams.value[keeper(tab)] ?? {}): string {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(given)) {
    if (value || value === 0) search.set(name, String(value));
  }
  return search.size > 0 ? `#${tab}?${search.toString()}` : `#${tab}`;
}

/** Changes some parameters of the tab on screen. Back undoes it, unless it is made with `replace`, as typing should be. */
export function setParams(changes: ParamChanges, how: "push" | "replace" = "push"): void {
  const link = linkTo(shownTab, { ...params.peek(), ...changes });
  if (link === location.hash) return;
  history[how === "push" ? "pushState" : "replaceState"](null, "", link);
  readAddress();
}
