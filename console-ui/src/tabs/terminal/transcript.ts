// Turns mirrored events into what xterm.js draws. Every escape sequence here is the page's own.
import { clockTime } from "../../format";
import { named, t } from "../../i18n";
import { MAIN_SHELL, type MirroredEvent } from "../../state/mirror";
import { printable } from "../../unprintable";
import { parseShell } from "./views";

const styled = (code: string) => (text: string) => `\x1b[${code}m${text}\x1b[0m`;
const faint = styled("90");
const bold = styled("1;97");
const red = styled("31");
const shellColours = { main: styled("1;32"), job: styled("1;35"), survey: styled("1;36") };

const AT_PROMPT = ["ASSET_SHELL", "COMMAND_RUNNING"];

export class Transcript {
  private atLineStart = true;
  /** The shell whose command or heading is above the cursor. */
  private speaker: string | undefined;

  /** A `merged` transcript shows several shells, and names each as it takes over. */
  constructor(private readonly merged: boolean) {}

  gap(count: number): string {
    this.speaker = undefined;
    return this.line(faint(`··· ${t("terminal.gap", { count })} ···`));
  }

  render(event: MirroredEvent): string {
    switch (event.type) {
      case "input": {
        const spacing = this.speaker === undefined ? "" : "\n";
        this.speaker = event.shell;
        return this.line(`${spacing}${this.heading(event)} ${faint("$")} ${bold(printable(event.text))}`);
      }
      case "output": {
        const resumed = this.merged && this.speaker !== event.shell;
        const heading = resumed ? this.line(`\n${this.heading(event)} ${faint(t("terminal.continued"))}`) : "";
        this.speaker = event.shell;
        if (event.text) this.atLineStart = event.text.endsWith("\n");
        return heading + printable(event.text);
      }
      case "state":
        // A command's start and end show in its prompt line, and side shells' logins would drown the rest.
        if (AT_PROMPT.includes(event.to) || (this.merged && event.shell !== MAIN_SHELL)) return "";
        return this.marker(event, faint(`○ ${named("state", event.to)}`));
      case "target":
        if (this.merged && event.shell !== MAIN_SHELL) return "";
        return this.marker(
          event,
          styled("32")(`● ${printable(t("terminal.entered", { target: event.target, hostname: event.hostname }))}`),
        );
      case "error":
        return this.marker(
          event,
          red(`✕ ${printable(event.host ? `${event.host}: ${event.message}` : event.message)}`),
        );
    }
  }

  private heading(event: MirroredEvent): string {
    const shell = parseShell(event.shell);
    const host = shellColours[shell.kind](printable(event.host ?? shell.target ?? "?"));
    const owner = this.merged && shell.kind !== "main" ? faint(` [${t(`terminal.${shell.kind}Tag`)}]`) : "";
    return `${faint(clockTime(event.timestamp))} ${host}${owner}`;
  }

  private marker(event: MirroredEvent, text: string): string {
    const spacing = this.speaker ? "\n" : "";
    this.speaker = "";
    return this.line(`${spacing}${faint(clockTime(event.timestamp))} ${text}`);
  }

  private line(text: string): string {
    const start = this.atLineStart ? "" : "\n";
    this.atLineStart = true;
    return `${start}${text}\n`;
  }
}
