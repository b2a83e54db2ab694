import { useState } from "preact/hooks";
import type { TopologyEdge, TopologyNode } from "../../api-types";
import { Badge } from "../../components/Badge";
import { Button } from "../../components/controls";
import { Facts, Notice } from "../../components/layout";
import { Verbatim } from "../../components/text";
import { t } from "../../i18n";
import { fromServer } from "../../i18n/server";
import { edgeTones } from "./Canvas";
import { failureOf } from "./shown";

const EDGES_AT_A_TIME = 30;

interface Props {
  host: TopologyNode;
  edges: TopologyEdge[];
  onSelect: (target: string | undefined) => void;
}

export function HostDetail({ host, edges, onSelect }: Props) {
  const [shown, setShown] = useState(EDGES_AT_A_TIME);
  const own = edges
    .filter((edge) => edge.from === host.target || edge.to === host.target)
    .sort((a, b) => Number(a.type === "same_upstream") - Number(b.type === "same_upstream"));
  return (
    <>
      <header class="card-head">
        <h2 class="grow clip">{host.target}</h2>
        <Button
          label={t("common.close")}
          icon="close"
          look="quiet"
          compact="always"
          onClick={() => onSelect(undefined)}
        />
      </header>
      <div class="card-body stack">
        {(host.error !== null || !host.reachable) && <Failure error={host.error} />}
        <Facts
          items={[
            [t("field.hostname"), host.hostname],
            [t("field.roles"), host.roles?.join(", ")],
            [t("field.address"), host.ips?.join(", ")],
            [t("field.ports"), host.ports?.join(", ")],
            [t("field.os"), host.os],
            [t("field.kernel"), host.kernel],
            [t("field.uptime"), host.uptime],
            [t("field.load"), host.load?.join(" / ")],
            [t("field.cores"), host.cores],
            [t("field.memory"), host.memoryUsedPct === null ? null : `${host.memoryUsedPct}%`],
            [t("field.services"), host.services],
            [t("field.processes"), host.processes],
            [t("field.containers"), host.containers],
          ]}
        />
        <h3>{t("topology.links", { count: own.length })}</h3>
        {own.slice(0, shown).map((edge, index) => (
          <Evidence key={index} edge={edge} outbound={edge.from === host.target} onSelect={onSelect} />
        ))}
        {own.length > shown && <Button label={t("common.more")} onClick={() => setShown(shown + EDGES_AT_A_TIME)} />}
      </div>
    </>
  );
}

function Failure({ error }: { error: string | null }) {
  if (error === null) return <Notice tone="danger">{t("topology.lost")}</Notice>;
  const { message, detail } = failureOf(error);
  return (
    <Notice tone="danger">
      <Verbatim text={fromServer(message)} />
      <p class="muted small">
        <Verbatim text={detail} />
      </p>
    </Notice>
  );
}

function Evidence({
  edge,
  outbound,
  onSelect,
}: {
  edge: TopologyEdge;
  outbound: boolean;
  onSelect: Props["onSelect"];
}) {
  const peer = outbound ? edge.to : edge.from;
  const direction = edge.type === "same_upstream" ? "topology.beside" : outbound ? "topology.to" : "topology.from";
  return (
    <div class="evidence">
      <div class="tags">
        <span class="muted">{t(direction)}</span>
        <button type="button" class="peer" onClick={() => onSelect(peer)}>
          {peer}
        </button>
        <span class="grow" />
        <Badge tone={edgeTones[edge.type]}>
          {t(`edge.${edge.type}`)}
          {edge.port !== null && ` :${edge.port}`}
        </Badge>
        {edge.confidence === "MEDIUM" && <Badge tone="caution">{t("confidence.MEDIUM")}</Badge>}
      </div>
      <pre class="muted">
        <Verbatim text={edge.evidence.join("\n")} />
      </pre>
    </div>
  );
}
