// Reads an asciicast v2 file.
import { printable } from "../../unprintable";

/** The most of a file that is played. */
export const MAX_CAST_BYTES = 32 << 20;

export interface Frame {
  /** In seconds from the start. */
  at: number;
  text: string;
}

export interface Cast {
  frames: Frame[];
  length: number;
  isCut: boolean;
}

/** Colours and line ends pass. Any other control character is spelled out, as everywhere on the page. */
// eslint-disable-next-line no-control-regex
const PASSED = /(\x1b\[[\d;]*m|\r\n)/;

const tamed = (text: string) =>
  text
    .split(PASSED)
    .map((part, index) => (index % 2 ? part : printable(part)))
    .join("");

export async function readCast(file: Blob): Promise<Cast> {
  const isCut = file.size > MAX_CAST_BYTES;
  const lines = (await file.slice(0, MAX_CAST_BYTES).text()).split("\n").slice(1, isCut ? -1 : undefined);
  const frames = lines
    .filter(Boolean)
    .map((line) => JSON.parse(line) as [number, string, string])
    .filter(([, type]) => type === "o")
    .map(([at, , text]) => ({ at, text: tamed(text) }));
  return { frames, length: frames.at(-1)?.at ?? 0, isCut };
}
