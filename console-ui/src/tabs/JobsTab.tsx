import { useState } from "preact/hooks";
import type { Job } from "../api-types";
import { describe, get } from "../api/client";
import { stopJob } from "../api/stopping";
import { Badge, Dot } from "../components/Badge";
import { Button } from "../components/controls";
import { Empty, Notice, Page } from "../components/layout";
import { jobTones } from "../components/status";
import { Verbatim } from "../components/text";
import { bytes, duration, recentTime } from "../format";
import { named, t } from "../i18n";
import { linkTo } from "../state/address";
import { useNow } from "../state/clock";
import { jobs, running, sessions } from "../state/live";
import { toast } from "../state/toasts";

const TAIL_LINES = 6;

const isAtWork = (job: Job) => ["WAITING", "RUNNING", "STOPPING"].includes(job.state);

export function JobsTab() {
  // Nothing may move a Stop button while the tab is open: cards keep their height and place when a job ends, and new
  // ones come last. Only jobs that had ended before are set apart.
  const [endedBefore] = useState(() => new Set(jobs.value.filter((job) => !isAtWork(job)).map((job) => job.id)));
  const all = jobs.value.toSorted((a, b) => a.startedAt.localeCompare(b.startedAt));
  const current = all.filter((job) => !endedBefore.has(job.id));
  const earlier = all.filter((job) => endedBefore.has(job.id)).reverse();
  const summary = all.length
    ? t("jobs.summary", { running: all.filter(isAtWork).length, total: all.length })
    : t("jobs.about");
  return (
    <Page title={t("tab.jobs")} summary={summary}>
      {all.length === 0 && (
        <div class="card">
          <Empty icon="jobs" title={t("jobs.empty")} hint={t("jobs.emptyHint")} />
        </div>
      )}
      {current.map((job) => (
        <JobCard key={job.id} job={job} steady />
      ))}
      {earlier.length > 0 && <h2 class="muted">{t("jobs.earlier")}</h2>}
      {earlier.map((job) => (
        <JobCard key={job.id} job={job} />
      ))}
    </Page>
  );
}

/** Shows the job's request in the Terminal, where all of its output can be read. */
async function openOutput({ id, sessionId }: Job): Promise<void> {
  const conversation = sessions.value.find((session) => session.id === sessionId)?.conversation.key;
  const isIt = (request: { jobId: string | null }) => request.jobId === id;
  try {
    const request =
      running.value.find(isIt) ??
      (await get("/api/history", { conversation, text: id, limit: 500 })).entries.find(isIt);
    if (request) location.hash = linkTo("terminal", { conversation, entry: request.id });
    else toast("caution", t("jobs.notRecorded"));
  } catch (error) {
    toast("danger", describe(error));
  }
}

function JobCard({ job, steady }: { job: Job; steady?: boolean }) {
  const now = useNow(isAtWork(job));
  const hasFailed = job.state === "EXITED" && !!job.exitCode;
  // Only an exit code of 0 says that it went well.
  const exitTone = hasFailed ? "danger" : job.exitCode === 0 ? "good" : "neutral";
  const tone = job.state === "EXITED" ? exitTone : jobTones[job.state];
  const tail = job.tail.trimEnd().split("\n").slice(-TAIL_LINES).join("\n");
  return (
    <article class="card job" aria-label={job.id}>
      <header class="card-head">
        <Badge tone={tone}>
          <Dot tone={tone} pulse={isAtWork(job)} />
          {hasFailed ? t("status.failed") : named("job", job.state)}
          {job.exitCode !== null && ` · ${t("jobs.exit", { code: job.exitCode })}`}
        </Badge>
        <h2 class="clip">{job.target}</h2>
        <span class="grow mono muted clip">{job.id}</span>
        {isAtWork(job) && (
          <Button
            label={t("stop.stop")}
            icon="stop"
            look="stopping"
            disabled={job.state !== "RUNNING" && job.state !== "WAITING"}
            onClick={() => stopJob(job.id)}
          />
        )}
      </header>
      <div class="card-body stack">
        <pre>
          <span class="muted">$ </span>
          <Verbatim text={job.command} />
        </pre>
        <pre class={`code tail ${steady ? "steady" : ""} ${tail ? "" : "muted"}`}>
          <Verbatim text={tail || t("jobs.noOutput")} />
        </pre>
        {job.state === "LOST" && <Notice tone="danger">{t("jobs.lostHint")}</Notice>}
        <div class="row">
          <p class="grow muted small">
            {t("jobs.progress", {
              time: recentTime(job.startedAt),
              elapsed: duration(isAtWork(job) ? now - Date.parse(job.startedAt) : job.elapsedMs),
              bytes: bytes(job.bytes),
            })}
          </p>
          <Button label={t("jobs.allOutput")} icon="terminal" onClick={() => openOutput(job)} />
        </div>
      </div>
    </article>
  );
}
