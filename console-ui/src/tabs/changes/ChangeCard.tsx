import { useState } from "preact/hooks";
import type { Change, ChangeHost, ChangeOutcome, ChangeStage, Undo } from "../../api-types";
import { act } from "../../api/client";
import { Badge, Dot, type Tone } from "../../components/Badge";
import { Button } from "../../components/controls";
import { Notice } from "../../components/layout";
import { Verbatim } from "../../components/text";
import { recentTime } from "../../format";
import { t } from "../../i18n";
import { toast } from "../../state/toasts";
import { toTakeBack, UndoButton, UndoNotice } from "./Undo";

/** The hosts of a larger change that has ended are drawn after a click. */
const MAX_OPEN_HOSTS = 40;

type Standing = ChangeOutcome | ChangeStage;

/** In the order in which they are counted: trouble first. */
const tones: Record<Standing, Tone> = {
  unknown: "special",
  failed: "danger",
  rolling_back: "caution",
  rolled_back: "caution",
  applying: "accent",
  checking: "accent",
  confirming: "accent",
  applied: "good",
  unchanged: "neutral",
  waiting: "neutral",
  untouched: "neutral",
  ended: "neutral",
};

const standing = (host: ChangeHost): Standing => host.outcome ?? host.stage;
const word = ({ outcome, stage }: ChangeHost): string => t(outcome ? `outcome.${outcome}` : `stage.${stage}`);

export function ChangeCard({ change, undos }: { change: Change; undos: Undo[] }) {
  const { id, state, hosts } = change;
  const [isOpen, setOpen] = useState(state === "running" || hosts.length <= MAX_OPEN_HOSTS);
  const tone = ({ running: "accent", unfinished: "danger", ended: "neutral" } as const)[state];
  const undoId = toTakeBack(change);
  const undo = undos.find((one) => one.changeId === (undoId ?? id));
  const stop = async () => {
    if (await act("/api/changes/stop", { id })) toast("good", t("changes.stopping", { id }));
  };
  return (
    <article class="card change" aria-label={id}>
      <header class="card-head">
        <Badge tone={tone}>
          <Dot tone={tone} pulse={state === "running"} />
          {t(`changes.${state}`)}
        </Badge>
        <h2 class="grow clip" title={change.reason ?? undefined}>
          <Verbatim text={change.undoes ? t("changes.takesBack", { id: change.undoes }) : (change.reason ?? id)} />
        </h2>
        {state === "running" && <Button label={t("stop.stop")} icon="stop" look="stopping" onClick={stop} />}
        {undoId && <UndoButton id={undoId} undo={undo} />}
      </header>
      <div class="card-body stack">
        <div class="row">
          <Counts hosts={hosts} />
          <span class="grow" />
          <span class="muted small">
            <span class="mono">{id}</span> · {recentTime(new Date(change.beganAt * 1000).toISOString())}
          </span>
        </div>
        <pre class="code" tabIndex={0}>
          <Verbatim text={change.description} />
        </pre>
        {isOpen ? (
          <Waves hosts={hosts} />
        ) : (
          <Button label={t("changes.showHosts", { count: hosts.length })} look="quiet" onClick={() => setOpen(true)} />
        )}
        {state === "unfinished" && <Notice tone="danger">{t("changes.unfinishedHint")}</Notice>}
        {undo && <UndoNotice undo={undo} />}
      </div>
    </article>
  );
}

function Counts({ hosts }: { hosts: ChangeHost[] }) {
  const badges = Object.entries(tones).map(([key, tone]) => {
    const alike = hosts.filter((host) => standing(host) === key);
    return (
      alike[0] && (
        <Badge key={key} tone={tone}>
          {t("changes.count", { n: alike.length, state: word(alike[0]) })}
        </Badge>
      )
    );
  });
  return <>{badges}</>;
}

function Waves({ hosts }: { hosts: ChangeHost[] }) {
  const numbers = [...new Set(hosts.map((host) => host.wave))];
  return (
    <div class="waves">
      {numbers.map((n) => (
        <div key={n}>
          <span class="muted small">{t("changes.wave", { n })}</span>
          <ul aria-label={t("changes.wave", { n })}>
            {hosts
              .filter((host) => host.wave === n)
              .map((host) => (
                <HostTile key={host.host} host={host} />
              ))}
          </ul>
        </div>
      ))}
    </div>
  );
}

function HostTile({ host }: { host: ChangeHost }) {
  const tone = tones[standing(host)];
  const isAtWork = host.outcome === null && host.stage !== "waiting";
  const text = [word(host), host.code].filter(Boolean).join(" · ");
  return (
    <li class={`wave-host ${tone}`} aria-label={host.host} title={`${host.host}: ${text}`}>
      <Dot tone={tone} pulse={isAtWork} />
      <strong class="clip">
        <Verbatim text={host.host} />
      </strong>
      <span class="muted small">
        {host.stepsDone}/{host.steps}
      </span>
      <span class="toned small clip">{text}</span>
    </li>
  );
}
