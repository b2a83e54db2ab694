import type { Tally } from "../../api-types";
import type { Tone } from "../../components/Badge";
import type { Filters } from "../audit/filters";

/** What a tally counts, each with the condition under which the Audit lists just that. */
export const FIGURES: { name: Exclude<keyof Tally, "key">; tone?: Tone; only: Filters }[] = [
  { name: "requests", only: {} },
  { name: "changes", only: { changesOnly: "true" } },
  { name: "failed", tone: "danger", only: { failedOnly: "true" } },
  { name: "refused", tone: "special", only: { refusedOnly: "true" } },
];

export const percent = (part: number, whole: number) => `${(100 * part) / Math.max(whole, 1)}%`;
