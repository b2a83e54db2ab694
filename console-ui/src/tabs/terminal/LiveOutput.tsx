import { useRef, useState } from "preact/hooks";
import type { RunningCommand } from "../../api-types";
import { get } from "../../api/client";
import { useAnswer } from "../../api/useAnswer";
import { Button } from "../../components/controls";
import { Verbatim } from "../../components/text";
import { t } from "../../i18n";
import { FIRST_LINES, lineLimit } from "../../record/Output";
import { useNearSight } from "../../record/useNearSight";
import { pageVisible } from "../../state/clock";

/** The characters fetched for the last few lines, and for a page. */
const TAIL_CHARS = 8192;
const PAGE_CHARS = 65_536;

/** The first two follow the output as it grows. Offsets count characters, as the server does. */
type View = { show: "tail" | "lastPage" } | { show: "before" | "after"; offset: number };

interface Page {
  lines: { text: string; start: number }[];
  start: number;
  end: number;
  /** Known only if the page was cut from the very beginning of the output. */
  earlierLines?: number;
  /** The server no longer holds what came before. */
  isOldest: boolean;
}

async function load(number: number, chars: number, view: View): Promise<Page> {
  const span = view.show === "tail" ? TAIL_CHARS : PAGE_CHARS;
  const until = "offset" in view ? view.offset + (view.show === "after" ? span : 0) : chars;
  const from = Math.max(0, until - span);
  const answer = await get("/api/running/output", { number, from });
  const wanted = Array.from(answer.text).slice(0, Math.max(0, until - answer.from));
  let end = answer.from;
  const all = (wanted.join("").match(/[^\n]*\n|[^\n]+/g) ?? []).map((line) => {
    const start = end;
    end += Array.from(line).length;
    return { text: line.replace(/\n$/, ""), start };
  });
  // The line at the far edge of the span is probably cut, and is left for the next page.
  const isCut = all.length > 1 && (view.show === "after" ? end < chars : from > 0 && answer.from === from);
  const count = Math.min(all.length - Number(isCut), view.show === "tail" ? FIRST_LINES : lineLimit());
  const first = view.show === "after" ? 0 : all.length - count;
  return {
    lines: all.slice(first, first + count),
    start: all[first]?.start ?? end,
    end: all[first + count]?.start ?? end,
    earlierLines: answer.from === 0 ? first : undefined,
    isOldest: answer.from > from && first === 0,
  };
}

/** What a running command has printed so far. */
export function LiveOutput({ command: { number, chars } }: { command: RunningCommand }) {
  const element = useRef<HTMLDivElement>(null);
  const [view, setView] = useState<View>({ show: "tail" });
  const isWanted = useNearSight(element) && chars > 0 && pageVisible.value;
  const follows = !("offset" in view);
  // A failure leaves the last lines in place. Mostly the command has just ended, and its record takes over.
  const page = useAnswer(isWanted ? () => load(number, chars, view) : undefined, [view, follows && chars]).data;
  const link = (label: string, next: View) => <Button label={label} look="quiet" onClick={() => setView(next)} />;
  const earlier = ({ start, earlierLines, isOldest }: Page) => {
    if (isOldest) return <span class="muted">{t("live.gone", { count: start })}</span>;
    const label = earlierLines ? t("output.earlier", { count: earlierLines }) : t("live.earlier", { count: start });
    return link(label, view.show === "tail" ? { show: "lastPage" } : { show: "before", offset: start });
  };
  return (
    <div ref={element} class="output">
      {page && page.start > 0 && <div class="output-bar">{earlier(page)}</div>}
      <pre class="lines">
        {page?.lines.map(({ text, start }) => (
          <div key={start}>{text ? <Verbatim text={text} /> : "\n"}</div>
        ))}
      </pre>
      {page && view.show !== "tail" && (
        <div class="output-bar">
          {!follows &&
            page.end < chars &&
            link(t("live.later", { count: chars - page.end }), { show: "after", offset: page.end })}
          <span class="grow" />
          {link(t("live.tail"), { show: "tail" })}
        </div>
      )}
    </div>
  );
}
