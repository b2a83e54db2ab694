// The page's copy of each conversation's terminal events, capped like the server's.
import { signal } from "@preact/signals";
import type { ShellState, TerminalEvent } from "../api-types";

const MAX_EVENTS = 20_000;
const MAX_CHARACTERS = 4 << 20;
const MAX_SHELLS = 3000;

export const MAIN_SHELL = "main";

/** An event, with the host that its shell was on at the time. */
export type MirroredEvent = TerminalEvent & { host: string | null };

export interface Shell {
  name: string;
  host: string | null;
  state: ShellState;
  failed: boolean;
}

const size = (event: TerminalEvent) => ("text" in event ? event.text.length : 0);

export class Mirror {
  readonly lastSeq = signal(0);
  readonly shells = signal<Shell[]>([]);
  /** For each view, the last event that Clear removed from it. */
  readonly cleared = new Map<string, number>();
  private events: MirroredEvent[] = [];
  private characters = 0;
  private readonly shellByName = new Map<string, Shell>();

  append(events: TerminalEvent[]): void {
    const fresh = events.filter((event) => event.seq > this.lastSeq.value);
    const shellsBefore = this.shellByName.size;
    for (const event of fresh) {
      this.events.push({ ...event, host: this.track(event).host });
      this.characters += size(event);
    }
    if (this.shellByName.size !== shellsBefore || fresh.some((event) => !("text" in event))) this.publishShells();
    this.trim();
    this.lastSeq.value = fresh.at(-1)?.seq ?? this.lastSeq.value;
  }

  since(seq: number): MirroredEvent[] {
    return this.events.slice(this.events.findLastIndex((event) => event.seq <= seq) + 1);
  }

  private track(event: TerminalEvent): Shell {
    const shell = this.shellByName.get(event.shell) ?? {
      name: event.shell,
      host: null,
      state: "DISCONNECTED",
      failed: false,
    };
    this.shellByName.set(event.shell, shell);
    if (event.type === "state") shell.state = event.to;
    if (event.type === "state" && event.to === "JUMPSERVER_MENU") shell.host = null;
    if (event.type === "target") Object.assign(shell, { host: event.target, failed: false });
    if (event.type === "error") shell.failed = true;
    return shell;
  }

  private publishShells(): void {
    for (const name of this.shellByName.keys()) {
      if (this.shellByName.size <= MAX_SHELLS) break;
      if (name !== MAIN_SHELL) this.shellByName.delete(name);
    }
    this.shells.value = [...this.shellByName.values()];
  }

  private trim(): void {
    let dropped = 0;
    for (const event of this.events) {
      if (this.events.length - dropped <= MAX_EVENTS && this.characters <= MAX_CHARACTERS) break;
      this.characters -= size(event);
      dropped++;
    }
    this.events.splice(0, dropped);
  }
}

const mirrors = new Map<string, Mirror>();

export function mirrorOf(sessionId: string): Mirror {
  const mirror = mirrors.get(sessionId) ?? new Mirror();
  mirrors.set(sessionId, mirror);
  return mirror;
}

export function appendEvents(sessionId: string, events: TerminalEvent[]): void {
  mirrorOf(sessionId).append(events);
}

export function keepOnlyMirrors(sessionIds: string[]): void {
  for (const id of mirrors.keys()) if (!sessionIds.includes(id)) mirrors.delete(id);
}

export function cursors(): Record<string, number> {
  return Object.fromEntries([...mirrors].map(([id, mirror]) => [id, mirror.lastSeq.value]));
}
