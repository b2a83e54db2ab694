import { Button } from "../components/controls";
import { Verbatim } from "../components/text";
import { t } from "../i18n";
import { copy } from "./clipboard";

/** A line of more characters scrolls in a box of its own. */
const LONG_LINE = 2000;

const diffClasses: Record<string, string> = { "+": "added", "-": "removed", "@": "remark", "\\": "remark" };

/** A host's text, with each occurrence of `highlight` marked, in any case. */
export function Marked({ text, highlight }: { text: string; highlight?: string }) {
  // The server, too, leaves out the spaces around what is looked for.
  const wanted = highlight?.trim();
  if (!wanted) return <Verbatim text={text} />;
  const parts = text.split(new RegExp(`(${wanted.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "iu"));
  return (
    <>
      {parts.map((part, index) => {
        const shown = <Verbatim text={part} />;
        return index % 2 ? <mark>{shown}</mark> : shown;
      })}
    </>
  );
}

interface Props {
  lines: string[];
  /** The index of the first of them in the whole output. */
  from: number;
  numbered?: boolean;
  isDiff?: boolean;
  /** The index of a line to point out. */
  chosen?: number;
  highlight?: string;
}

export function Lines({ lines, from, numbered, isDiff, chosen, highlight }: Props) {
  return (
    <pre class={`lines ${numbered ? "numbered" : ""}`} style={{ "--digits": String(from + lines.length).length }}>
      {lines.map((text, offset) => (
        <div
          key={from + offset}
          class={
            isDiff
              ? diffClasses[text.charAt(0)]
              : text.length > LONG_LINE && from + offset !== chosen
                ? "long"
                : undefined
          }
          data-number={from + offset + 1}
          aria-current={from + offset === chosen || undefined}
        >
          {from + offset === chosen && (
            <Button label={t("output.copyLine")} icon="copy" compact="narrow" onClick={() => copy(text)} />
          )}
          {text ? <Marked text={text} highlight={highlight} /> : "\n"}
        </div>
      ))}
    </pre>
  );
}
