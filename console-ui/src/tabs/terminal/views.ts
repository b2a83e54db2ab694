// The choices in the terminal's shell list. A view's id is a shell's name, a survey's id, or ALL.
import type { Job } from "../../api-types";
import type { Tone } from "../../components/Badge";
import { jobTones, stateTones } from "../../components/status";
import { named, t } from "../../i18n";
import { MAIN_SHELL, type Shell } from "../../state/mirror";

export const ALL = "";

export interface View {
  id: string;
  title: string;
  detail: string;
  tone: Tone;
  running: boolean;
  /** Shows more than one shell. */
  merged?: boolean;
  /** One host of the survey above it. */
  nested?: boolean;
}

export function parseShell(shell: string): { kind: "main" | "job" | "survey"; id: string; target?: string } {
  const space = shell.indexOf(" ");
  if (space >= 0) return { kind: "survey", id: shell.slice(0, space), target: shell.slice(space + 1) };
  return { kind: shell === MAIN_SHELL ? "main" : "job", id: shell };
}

export function shows(viewId: string, shell: string): boolean {
  return viewId === ALL || shell === viewId || parseShell(shell).id === viewId;
}

const isRunning = (shell: Shell) => shell.state === "COMMAND_RUNNING";

function shellView(shell: Shell, title: string, detail: string): View {
  return {
    id: shell.name,
    title,
    detail,
    tone: shell.failed ? "danger" : stateTones[shell.state],
    running: isRunning(shell),
  };
}

function jobView(shell: Shell, job: Job | undefined): View {
  if (!job) return shellView(shell, t("terminal.job", { target: shell.host ?? "" }), shell.name);
  const title = t("terminal.job", { target: job.target });
  return { id: job.id, title, detail: job.command, tone: jobTones[job.state], running: job.state === "RUNNING" };
}

function surveyViews(id: string, shells: Shell[], open: boolean): View[] {
  const running = shells.some((shell) => shell.state !== "DISCONNECTED");
  const tone = running ? "accent" : shells.some((shell) => shell.failed) ? "danger" : "neutral";
  const survey: View = {
    id,
    title: t("terminal.survey", { count: shells.length }),
    detail: id,
    tone,
    running,
    merged: true,
  };
  const hosts = open
    ? shells.map((shell) => ({ ...shellView(shell, parseShell(shell.name).target ?? "", ""), nested: true }))
    : [];
  return [survey, ...hosts.sort((a, b) => a.title.localeCompare(b.title))];
}

/** The main shell, then jobs and surveys, newest first. Only the chosen survey lists its hosts. */
export function listViews(shells: Shell[], jobs: Job[], chosen: string): View[] {
  const views: View[] = [];
  const surveys = new Map<string, Shell[]>();
  const main = shells.find((shell) => shell.name === MAIN_SHELL);
  if (main) views.push(shellView(main, t("terminal.main"), main.host ?? named("state", main.state)));
  for (const shell of shells.toReversed()) {
    const { kind, id } = parseShell(shell.name);
    if (kind === "job")
      views.push(
        jobView(
          shell,
          jobs.find((job) => job.id === id),
        ),
      );
    if (kind === "survey" && !surveys.get(id)?.push(shell)) surveys.set(id, [shell]);
  }
  for (const [id, members] of surveys) views.push(...surveyViews(id, members, id === parseShell(chosen).id));
  const running = views.some((view) => view.running);
  const detail = t("terminal.shells", { count: shells.length });
  return [
    { id: ALL, title: t("terminal.all"), detail, tone: running ? "accent" : "neutral", running, merged: true },
    ...views,
  ];
}
