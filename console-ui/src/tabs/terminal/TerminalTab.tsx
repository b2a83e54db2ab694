import { useSignal } from "@preact/signals";
import { useState } from "preact/hooks";
import type { Session } from "../../api-types";
import { interrupt, stopJob } from "../../api/stopping";
import { Dot } from "../../components/Badge";
import { Button } from "../../components/controls";
import { Empty } from "../../components/layout";
import { StateBadge } from "../../components/status";
import { language, t } from "../../i18n";
import { jobs, sessions } from "../../state/live";
import { mirrorOf } from "../../state/mirror";
import { LastCommand } from "./LastCommand";
import { Screen } from "./Screen";
import { ALL, listViews, type View } from "./views";

export function TerminalTab() {
  const all = sessions.value;
  const [chosenId, setChosenId] = useState<string>();
  const session =
    all.find(({ id }) => id === chosenId) ?? all.toSorted((a, b) => b.lastUsedAt.localeCompare(a.lastUsedAt))[0];
  // Stay on a conversation once it is shown, so that Interrupt keeps its aim when another becomes busier.
  if (session && session.id !== chosenId) setChosenId(session.id);
  return (
    <div class="page filled">
      <h1 class="unseen">{t("tab.terminal")}</h1>
      {all.length > 1 && (
        <select
          class="input"
          aria-label={t("field.conversation")}
          value={session?.id}
          onChange={(event) => setChosenId(event.currentTarget.value)}
        >
          {all.map(({ id, status }) => (
            <option key={id} value={id}>
              {[t("field.conversation"), id, status.target && `· ${status.target}`].join(" ")}
            </option>
          ))}
        </select>
      )}
      {session && mirrorOf(session.id).shells.value.length > 0 ? (
        <Conversation key={session.id} session={session} />
      ) : (
        <div class="card waiting-room">
          <Empty icon="terminal" title={t("terminal.empty")} hint={t("terminal.emptyHint")} />
        </div>
      )}
    </div>
  );
}

function Conversation({ session }: { session: Session }) {
  const mirror = mirrorOf(session.id);
  const [viewId, setViewId] = useState(ALL);
  const [clears, setClears] = useState(0);
  const following = useSignal(true);
  const views = listViews(mirror.shells.value, jobs.value, viewId);
  const view = views.find(({ id }) => id === viewId) ?? views[0];
  if (!view) return null;
  const job = jobs.value.find(({ id }) => id === view.id);
  const choose = (id: string) => {
    following.value = true;
    setViewId(id);
  };
  const clear = () => {
    mirror.cleared.set(view.id, mirror.lastSeq.value);
    setClears(clears + 1);
  };
  return (
    <div class="card mirror">
      <header class="card-head">
        <Whereabouts session={session} />
        <select
          class="input narrow-only"
          aria-label={t("terminal.shellList")}
          value={view.id}
          onChange={(event) => choose(event.currentTarget.value)}
        >
          {views.map(({ id, title, detail, nested }) => (
            <option key={id} value={id}>
              {nested ? `— ${title}` : `${title} · ${detail}`}
            </option>
          ))}
        </select>
        <Button
          label={t("terminal.follow")}
          icon="follow"
          look="quiet"
          compact="narrow"
          pressed={following.value}
          onClick={() => (following.value = !following.value)}
        />
        <Button
          label={t("terminal.clear")}
          icon="clear"
          look="quiet"
          compact="narrow"
          title={t("terminal.clearHint")}
          onClick={clear}
        />
        <Button
          label={t("stop.interrupt")}
          icon="stop"
          look="stopping"
          title={t(job ? "stop.jobHint" : "stop.interruptHint")}
          disabled={!view.running && !(view.id === ALL && session.status.busy)}
          onClick={() => (job ? stopJob(job.id) : interrupt(session.id))}
        />
      </header>
      <ul class="shells wide-only" aria-label={t("terminal.shellList")}>
        {views.map((one) => (
          <ShellChoice key={one.id} view={one} chosen={one === view} onChoose={choose} />
        ))}
      </ul>
      <Screen key={`${view.id}/${clears}/${language.value}`} mirror={mirror} view={view} following={following} />
      <LastCommand sessionId={session.id} />
    </div>
  );
}

function Whereabouts({ session: { status } }: { session: Session }) {
  return (
    <div class="whereabouts">
      <StateBadge state={status.state} />
      {status.target && <strong class="clip">{status.target}</strong>}
      {status.target && status.user && (
        <span class="mono muted clip">{`${status.user}@${status.hostname ?? status.target}`}</span>
      )}
    </div>
  );
}

function ShellChoice({ view, chosen, onChoose }: { view: View; chosen: boolean; onChoose: (id: string) => void }) {
  return (
    <li>
      <button type="button" class={view.nested ? "nested" : ""} aria-current={chosen} onClick={() => onChoose(view.id)}>
        <Dot tone={view.tone} pulse={view.running} />
        <span class="clip">{view.title}</span>
        {view.detail && <small class="clip muted">{view.detail}</small>}
      </button>
    </li>
  );
}
