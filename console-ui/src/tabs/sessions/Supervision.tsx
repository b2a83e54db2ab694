import type { ActorNode, Restart } from "../../api-types";
import { Badge, Dot } from "../../components/Badge";
import { Card, Empty } from "../../components/layout";
import { recentTime } from "../../format";
import { named, t } from "../../i18n";
import { sessionLabel } from "../../shell/names";

function labelOf({ kind, label }: Pick<ActorNode, "kind" | "label">): string {
  return kind === "Conversation" ? sessionLabel(label) : label;
}

export function Tree({ root }: { root: ActorNode }) {
  return (
    <Card title={t("tree.title")}>
      <ul class="card-body tree">
        <Actor actor={root} />
      </ul>
    </Card>
  );
}

function Actor({ actor }: { actor: ActorNode }) {
  const running = actor.status === "running";
  return (
    <li>
      <div class="actor" title={named("actor", actor.kind)}>
        <Dot tone={running ? "good" : "caution"} />
        <strong>{actor.kind}</strong>
        <span class="clip muted">{labelOf(actor) || named("actor", actor.kind)}</span>
        {!running && <Badge tone="caution">{named("tree", actor.status)}</Badge>}
        {actor.restarts > 0 && (
          <Badge tone="caution" icon="restart">
            {t("tree.restarted", { count: actor.restarts })}
          </Badge>
        )}
      </div>
      {actor.children.length > 0 && (
        <ul>
          {actor.children.map((child) => (
            <Actor key={child.id} actor={child} />
          ))}
        </ul>
      )}
    </li>
  );
}

export function Restarts({ restarts }: { restarts: Restart[] }) {
  return (
    <Card title={t("tree.restarts")}>
      {restarts.length === 0 && (
        <Empty icon="check" tone="good" title={t("tree.noRestarts")} hint={t("tree.noRestartsHint")} />
      )}
      <ul class="list">
        {restarts.map(({ at, kind, label, reason }, index) => (
          <li key={index}>
            <div class="grow">
              <strong>{kind}</strong> <span class="muted">{labelOf({ kind, label })}</span>
              <p class="small">{reason}</p>
            </div>
            <span class="muted small">{recentTime(at)}</span>
          </li>
        ))}
      </ul>
    </Card>
  );
}
