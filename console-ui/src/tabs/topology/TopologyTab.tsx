import { useMemo, useState } from "preact/hooks";
import type { Topology } from "../../api-types";
import { get } from "../../api/client";
import { useResource } from "../../api/useResource";
import { Empty, Notice, Page } from "../../components/layout";
import { Loaded } from "../../components/Loaded";
import { OriginNotice } from "../../components/Origin";
import { recentTime } from "../../format";
import { t } from "../../i18n";
import { fromServer } from "../../i18n/server";
import { Canvas } from "./Canvas";
import { HostDetail } from "./HostDetail";
import { forPerson, lostSince } from "./shown";

export function TopologyTab() {
  const { data, error } = useResource("topology", () => get("/api/topology"));
  const assets = useResource("assets", () => get("/api/assets")).data?.assets ?? [];
  const lost = data ? lostSince(data, assets) : [];
  // The drawing is laid out anew for each new object.
  const resource = { error, data: useMemo(() => data && forPerson(data, lost), [data, lost.join("\n")]) };
  const { updatedAt, nodes = [], edges = [] } = resource.data ?? {};
  const counts = [t("topology.hosts", { count: nodes.length }), t("topology.links", { count: edges.length })];
  const summary = updatedAt
    ? [...counts, t("topology.surveyed", { time: recentTime(updatedAt) })].join(" · ")
    : t("topology.about");
  return (
    <Page title={t("tab.topology")} summary={summary} filled>
      {data && <OriginNotice origin={data.origin} updatedAt={data.updatedAt} />}
      <Loaded resource={resource}>
        {(topology) =>
          topology.nodes.length > 0 ? (
            <Explorer topology={topology} />
          ) : (
            <div class="card">
              <Empty icon="topology" title={t("topology.empty")} hint={t("topology.emptyHint")} />
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}

function Explorer({ topology }: { topology: Topology }) {
  const [selected, setSelected] = useState<string>();
  const host = topology.nodes.find((node) => node.target === selected);
  return (
    <>
      {topology.warnings.length > 0 && (
        <Notice tone="caution">
          <ul class="warnings">
            {topology.warnings.map((warning, index) => (
              <li key={index}>{fromServer(warning)}</li>
            ))}
          </ul>
        </Notice>
      )}
      <div class="explorer" onKeyDown={(event) => event.key === "Escape" && setSelected(undefined)}>
        <Canvas topology={topology} selected={host?.target} onSelect={setSelected} />
        {host && (
          <aside key={host.target} class="card" aria-label={t("topology.detail")}>
            <HostDetail host={host} edges={topology.edges} onSelect={setSelected} />
          </aside>
        )}
      </div>
    </>
  );
}
