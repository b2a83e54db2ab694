import type { Entry, EntryMatch } from "../../api-types";
import { Verbatim } from "../../components/text";
import { t } from "../../i18n";
import { Marked } from "../../record/Lines";
import { setParams } from "../../state/address";
import { filters } from "./filters";

/** Of a long line, this much is shown before the text that was looked for. */
const MAX_LEAD = 24;

/** The lines of an entry's output that hold the text that was looked for. Each opens the output there. */
export function Hits({ entry: { id, matches, matchCount } }: { entry: Entry }) {
  if (matches.length === 0) return null;
  const wanted = filters().text ?? "";
  const open = (event: Event, { step, line }: EntryMatch) => {
    event.stopPropagation();
    setParams({ entry: id, step, line });
  };
  return (
    <ul class="output-hits small" aria-label={t("audit.hits")}>
      {matches.map((match) => (
        <li key={`${match.step} ${match.line}`}>
          <button type="button" class="clip mono" onClick={(event) => open(event, match)}>
            <span class="muted">
              <Verbatim text={`${[match.host, match.line + 1].filter(Boolean).join(":")} `} />
            </span>
            <Marked text={fromHit(match.text, wanted)} highlight={wanted} />
          </button>
        </li>
      ))}
      {matchCount > matches.length && (
        <li class="muted">{t("audit.moreHits", { count: matchCount - matches.length })}</li>
      )}
    </ul>
  );
}

function fromHit(line: string, wanted: string): string {
  const start = line.toLowerCase().indexOf(wanted.toLowerCase());
  return start > MAX_LEAD ? `…${line.slice(start - MAX_LEAD)}` : line;
}
