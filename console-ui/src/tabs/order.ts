import type { TabId } from "../api-types";

export const TAB_ORDER: TabId[] = [
  "terminal",
  "assets",
  "topology",
  "jobs",
  "changes",
  "agents",
  "audit",
  "stats",
  "sessions",
  "settings",
];
