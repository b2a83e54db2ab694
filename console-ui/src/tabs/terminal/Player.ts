// Plays a cast in xterm.js.
import { signal } from "@preact/signals";
import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import { t } from "../../i18n";
import { lineLimit } from "../../record/Output";
import type { Cast } from "./cast";

const TICK_MS = 40;
/** With idle time skipped, no pause lasts longer than this many of the recording's seconds. */
const LONGEST_PAUSE = 1;
/** Written at once. The next piece waits until xterm.js has drawn this one. */
const PIECE_CHARS = 1 << 18;
const RESET_WITHOUT_CURSOR = "\x1bc\x1b[?25l";

export class Player {
  /** In the recording's seconds. */
  readonly position = signal(0);
  readonly isPlaying = signal(true);
  readonly speed = signal(1);
  readonly skipsIdle = signal(true);
  /** Lines have left the top of the terminal's buffer. */
  readonly hasOverflowed = signal(false);
  private written = 0;
  private isWriting = false;

  constructor(private readonly cast: Cast) {}

  toggle(): void {
    if (!this.isPlaying.value && this.position.value >= this.cast.length) this.position.value = 0;
    this.isPlaying.value = !this.isPlaying.value;
  }

  /** Until the returned function is called. */
  showIn(parent: HTMLElement): () => void {
    const terminal = openTerminal(parent);
    const fit = new FitAddon();
    terminal.loadAddon(fit);
    fit.fit();
    const observer = new ResizeObserver(() => fit.fit());
    observer.observe(parent);
    let last = performance.now();
    const timer = setInterval(() => {
      const now = performance.now();
      this.draw(terminal);
      if (this.isPlaying.value) this.advance((now - last) / 1000);
      last = now;
    }, TICK_MS);
    return () => {
      clearInterval(timer);
      observer.disconnect();
      terminal.dispose();
    };
  }

  private advance(seconds: number): void {
    const { frames, length } = this.cast;
    let position = this.position.value;
    const next = frames[this.written];
    const isDrawn = (frames[this.written - 1]?.at ?? 0) <= position;
    if (this.skipsIdle.value && next && isDrawn) position = Math.max(position, next.at - LONGEST_PAUSE);
    this.position.value = Math.min(length, position + seconds * this.speed.value);
    if (this.position.value >= length) this.isPlaying.value = false;
  }

  private draw(terminal: Terminal): void {
    if (this.isWriting) return;
    const { frames } = this.cast;
    let text = "";
    if ((frames[this.written - 1]?.at ?? 0) > this.position.value) {
      this.written = 0;
      text = RESET_WITHOUT_CURSOR;
    }
    while (text.length < PIECE_CHARS) {
      const frame = frames[this.written];
      if (!frame || frame.at > this.position.value) break;
      text += frame.text;
      this.written++;
    }
    if (!text) return;
    this.isWriting = true;
    terminal.write(text, () => {
      this.isWriting = false;
      this.hasOverflowed.value = terminal.buffer.active.baseY >= lineLimit();
    });
  }
}

function openTerminal(parent: HTMLElement): Terminal {
  const style = (name: string) => getComputedStyle(parent).getPropertyValue(name);
  const terminal = new Terminal({
    theme: {
      background: style("--screen"),
      foreground: style("--text"),
      selectionBackground: style("--line-strong"),
      brightBlack: style("--muted"),
      red: style("--danger"),
      green: style("--good"),
      yellow: style("--caution"),
      blue: style("--accent"),
      magenta: style("--special"),
    },
    fontFamily: style("--mono"),
    fontSize: 13,
    lineHeight: 1.25,
    scrollback: lineLimit(),
    convertEol: true,
    drawBoldTextInBrightColors: false,
    disableStdin: true,
    cursorInactiveStyle: "none",
  });
  const scrolls: Record<string, (() => void) | undefined> = {
    ArrowUp: () => terminal.scrollLines(-1),
    ArrowDown: () => terminal.scrollLines(1),
    PageUp: () => terminal.scrollPages(-1),
    PageDown: () => terminal.scrollPages(1),
    Home: () => terminal.scrollToTop(),
    End: () => terminal.scrollToBottom(),
  };
  // Nothing is typed here: keys scroll, and Tab and copying stay the browser's.
  terminal.attachCustomKeyEventHandler((event) => {
    if (event.type === "keydown") scrolls[event.key]?.();
    return false;
  });
  terminal.open(parent);
  terminal.textarea?.setAttribute("aria-label", t("replay.open"));
  terminal.write(RESET_WITHOUT_CURSOR);
  return terminal;
}
