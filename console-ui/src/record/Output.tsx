import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { EntryStep, OutputLines } from "../api-types";
import { describe, download, get, getFile } from "../api/client";
import { Button } from "../components/controls";
import { t } from "../i18n";
import { access } from "../state/live";
import { copy } from "./clipboard";
import { Lines } from "./Lines";
import { useNearSight } from "./useNearSight";

/** Shown before a person asks for more: the end of an output, or the start of a diff. */
export const FIRST_LINES = 20;
const FIRST_DIFF_LINES = 60;
const LINES_BEFORE_CHOSEN = 5;
const PAGE_LINES = 200;
/** The most that the server gives at once. */
const MAX_LINES = 5000;

/** How many lines of one output the page holds. */
export const lineLimit = () => Math.min(access.value?.scrollback ?? MAX_LINES, MAX_LINES);

interface Range {
  /** Without it, the last lines. */
  from?: number;
  lines: number;
  chosen?: number;
  /** The server cuts a range of long lines short. This line must then still be in it. */
  needed?: number;
}

function around(line: number): Range {
  return { from: Math.max(0, line - LINES_BEFORE_CHOSEN), lines: FIRST_LINES, chosen: line, needed: line };
}

function firstRange({ role }: EntryStep, line: number | undefined): Range {
  if (line !== undefined) return around(line);
  return role === "diff" ? { from: 0, lines: FIRST_DIFF_LINES } : { lines: FIRST_LINES };
}

async function load(id: string, step: number, range: Range): Promise<OutputLines> {
  const { from, lines, needed } = range;
  const output = await get("/api/history/output", { id, step, from, lines });
  const end = output.from + output.lines.length;
  if (needed === undefined || needed < end || end === output.from || end >= output.total) return output;
  return load(id, step, { ...range, from: end, lines: lines - output.lines.length });
}

interface Props {
  entryId: string;
  step: EntryStep;
  /** Opens the output at this line, counted from 0, and scrolls to it. */
  line?: number;
  highlight?: string;
}

/** What one step printed, fetched when it comes into sight. */
export function StepOutput(props: Props) {
  const { entryId, step, line } = props;
  return step.outputLines ? <KeptOutput key={`${entryId}/${step.step}/${line ?? ""}`} {...props} /> : null;
}

function KeptOutput({ entryId: id, step, line, highlight }: Props) {
  const element = useRef<HTMLDivElement>(null);
  const isWanted = useNearSight(element) || line !== undefined;
  const [range, setRange] = useState(() => firstRange(step, line));
  const [shown, setShown] = useState<OutputLines & { chosen?: number }>();
  const [error, setError] = useState<string>();
  useEffect(() => {
    if (!isWanted) return undefined;
    let current = true;
    setError(undefined);
    load(id, step.step, range).then(
      (output) => current && setShown({ ...output, chosen: range.chosen }),
      (cause: unknown) => current && setError(describe(cause)),
    );
    return () => (current = false);
  }, [isWanted, range]);
  useLayoutEffect(() => {
    element.current?.querySelector("[aria-current]")?.scrollIntoView({ block: "center" });
  }, [shown]);

  // Room is kept for the lines to come, so that little moves when they do.
  const room = shown || error ? undefined : `${Math.min(step.outputLines ?? 0, range.lines)}lh`;
  return (
    <div ref={element} class="output" style={{ minHeight: room }} aria-busy={!!room}>
      {error && (
        <p class="output-bar toned danger">
          {error} <Button label={t("output.retry")} look="quiet" onClick={() => setRange({ ...range })} />
        </p>
      )}
      {shown && shown.state !== "kept" && (
        <p class={shown.state === "altered" ? "toned danger" : "muted"}>{t(`output.${shown.state}`)}</p>
      )}
      {shown?.state === "kept" && <Page id={id} step={step} shown={shown} highlight={highlight} onMove={setRange} />}
    </div>
  );
}

interface PageProps {
  id: string;
  step: EntryStep;
  shown: OutputLines & { chosen?: number };
  highlight?: string;
  onMove: (range: Range) => void;
}

function Page({ id, step, shown: { from, lines, total, chosen }, highlight, onMove }: PageProps) {
  const end = from + lines.length;
  const limit = lineLimit();
  const page = Math.min(PAGE_LINES, limit);
  const earlier = () => {
    const start = Math.max(0, from - page);
    onMove({ from: start, lines: Math.min(limit, end - start), needed: from - 1 });
  };
  const later = () => {
    const start = Math.max(from, Math.min(total, end + page) - limit);
    onMove({ from: start, lines: Math.min(limit, end + page - start), needed: end });
  };
  const query = { id, step: step.step };
  const isDiff = step.role === "diff";
  const isLong = total > (isDiff ? FIRST_DIFF_LINES : FIRST_LINES);
  return (
    <>
      <div class={`output-bar ${from > 0 || isLong ? "" : "aside"}`}>
        {from > 0 && <Button label={t("output.earlier", { count: from })} look="quiet" onClick={earlier} />}
        <span class="grow" />
        {isLong && <LineField total={total} onChoose={(line) => onMove(around(line))} />}
        <Button
          label={t("output.copy")}
          icon="copy"
          look="quiet"
          compact="always"
          onClick={() => copy(getFile("/api/history/text", query).then((file) => file.text()))}
        />
        <Button
          label={t("output.download")}
          icon="download"
          look="quiet"
          compact="always"
          onClick={() => download("/api/history/text", query)}
        />
      </div>
      <Lines {...{ lines, from, chosen, highlight, isDiff }} numbered={isLong && !isDiff} />
      {end < total && (
        <div class="output-bar">
          <Button label={t("output.later", { count: total - end })} look="quiet" onClick={later} />
        </div>
      )}
    </>
  );
}

function LineField({ total, onChoose }: { total: number; onChoose: (line: number) => void }) {
  return (
    <input
      class="input"
      type="number"
      min={1}
      max={total}
      enterKeyHint="go"
      aria-label={t("output.goTo")}
      placeholder={t("output.goTo")}
      onKeyDown={({ key, currentTarget: { valueAsNumber } }) => {
        if (key === "Enter" && !Number.isNaN(valueAsNumber))
          onChoose(Math.max(1, Math.min(total, Math.floor(valueAsNumber))) - 1);
      }}
    />
  );
}
