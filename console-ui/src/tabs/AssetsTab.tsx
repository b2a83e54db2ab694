import { useEffect, useState } from "preact/hooks";
import type { Asset, Assets } from "../api-types";
import { get } from "../api/client";
import { useResource } from "../api/useResource";
import { Badge, Dot } from "../components/Badge";
import { Filter, Pager, Search } from "../components/controls";
import { Card, Empty, Notice, Page } from "../components/layout";
import { Loaded } from "../components/Loaded";
import { OriginNotice } from "../components/Origin";
import { ModeBadge } from "../components/status";
import { Verbatim } from "../components/text";
import { recentTime } from "../format";
import { t } from "../i18n";
import { markChanged } from "../state/live";
import { rules } from "../state/rules";

const PAGE_SIZE = 100;
/** No event says that a host has gone idle. */
const REFRESH_MS = 60_000;

const STATUSES = ["active", "idle", "unreachable"] as const;
const tones = { active: "good", idle: "neutral", unreachable: "danger" } as const;

function statusOf(asset: Asset): (typeof STATUSES)[number] {
  return asset.unreachable ? "unreachable" : asset.active ? "active" : "idle";
}

export function AssetsTab() {
  const resource = useResource("assets", () => get("/api/assets"));
  useEffect(() => {
    const timer = setInterval(() => markChanged("assets"), REFRESH_MS);
    return () => clearInterval(timer);
  }, []);
  const listing = resource.data;
  const summary = listing?.updatedAt
    ? t("assets.summary", { count: listing.assets.length, time: recentTime(listing.updatedAt) })
    : t("assets.about");
  return (
    <Page title={t("tab.assets")} summary={summary}>
      <Loaded resource={resource}>
        {(data) => (
          <>
            <OriginNotice origin={data.origin} updatedAt={data.updatedAt} />
            {data.health === "ASSET_CAPTURE_INCOMPLETE" && <Notice tone="caution">{t("assets.incomplete")}</Notice>}
            {data.assets.length > 0 ? (
              <Listing listing={data} />
            ) : (
              <div class="card">
                <Empty
                  icon="assets"
                  title={t("assets.empty")}
                  hint={t(data.health === "ASSET_LIST_EMPTY" ? "assets.noneGranted" : "assets.emptyHint")}
                />
              </div>
            )}
            {data.baselines.length > 0 && (
              <Card title={t("assets.baselines")}>
                <div class="card-body tags">
                  {data.baselines.map((name) => (
                    <Badge key={name}>{name}</Badge>
                  ))}
                </div>
              </Card>
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Listing({ listing }: { listing: Assets }) {
  const [query, setQuery] = useState({ text: "", node: "", platform: "", status: "", page: 0 });
  const change = (field: "text" | "node" | "platform" | "status") => (value: string) =>
    setQuery({ ...query, [field]: value, page: 0 });
  const choices = (field: "node" | "platform") =>
    [...new Set(listing.assets.flatMap((asset) => asset[field] ?? []))]
      .sort()
      .map((value): [string, string] => [value, value]);

  const roles = new Map(Object.entries(listing.roles));
  const rolesOf = (asset: Asset) => roles.get(asset.name) ?? roles.get(asset.ip) ?? [];
  const needle = query.text.trim().toLowerCase();
  const matches = listing.assets.filter(
    (asset) =>
      [asset.name, asset.ip, asset.comment, asset.node, ...rolesOf(asset)].join("\n").toLowerCase().includes(needle) &&
      (!query.node || asset.node === query.node) &&
      (!query.platform || asset.platform === query.platform) &&
      (!query.status || statusOf(asset) === query.status),
  );
  const page = Math.min(query.page, Math.max(0, Math.ceil(matches.length / PAGE_SIZE) - 1));
  const [start, end] = [page * PAGE_SIZE, Math.min(matches.length, (page + 1) * PAGE_SIZE)];
  const nodes = choices("node");
  const showsMode = (rules.value?.policies ?? 0) > 0;
  return (
    <div class="card">
      <div class="card-head">
        <Search label={t("assets.search")} value={query.text} onChange={change("text")} />
        {nodes.length > 0 && (
          <Filter label={t("field.node")} value={query.node} onChange={change("node")} options={nodes} />
        )}
        <Filter
          label={t("field.platform")}
          value={query.platform}
          onChange={change("platform")}
          options={choices("platform")}
        />
        <Filter
          label={t("field.status")}
          value={query.status}
          onChange={change("status")}
          options={STATUSES.map((status) => [status, t(`assets.${status}`)])}
        />
      </div>
      {matches.length === 0 ? (
        <Empty icon="search" tone="neutral" title={t("common.noMatch")} hint={t("common.noMatchHint")} />
      ) : (
        <table class="table">
          <thead>
            <tr>
              <th>{t("field.name")}</th>
              <th class="wide-only">{t("field.address")}</th>
              <th class="wide-only">{t("field.platform")}</th>
              <th class="wide-only">{t("field.node")}</th>
              {showsMode && <th class="wide-only">{t("field.mode")}</th>}
              <th class="wide-only">{t("field.roles")}</th>
              <th>{t("field.status")}</th>
            </tr>
          </thead>
          <tbody>
            {matches.slice(start, end).map((asset, index) => (
              <AssetRow key={index} asset={asset} roles={rolesOf(asset)} showsMode={showsMode} />
            ))}
          </tbody>
        </table>
      )}
      {matches.length > PAGE_SIZE && (
        <Pager
          summary={t("assets.range", { first: start + 1, last: end, total: matches.length })}
          onBack={page > 0 ? () => setQuery({ ...query, page: page - 1 }) : undefined}
          onForward={end < matches.length ? () => setQuery({ ...query, page: page + 1 }) : undefined}
        />
      )}
    </div>
  );
}

function AssetRow({ asset, roles, showsMode }: { asset: Asset; roles: string[]; showsMode: boolean }) {
  const status = statusOf(asset);
  const tags = (
    <div class="tags">
      {roles.map((role) => (
        <Badge key={role} tone="accent">
          {role}
        </Badge>
      ))}
    </div>
  );
  const mode = (
    <>
      <ModeBadge mode={asset.mode} />
      <div class="muted small">
        <Verbatim text={asset.modeSource} />
      </div>
    </>
  );
  return (
    <tr>
      <td>
        <strong>
          <Verbatim text={asset.name} />
        </strong>
        {asset.comment && <div class="muted small">{asset.comment}</div>}
        <div class="narrow-only">
          <div class="mono">{asset.ip}</div>
          {tags}
          {showsMode && mode}
        </div>
      </td>
      <td class="mono wide-only">{asset.ip}</td>
      <td class="wide-only">{asset.platform}</td>
      <td class="wide-only">{asset.node}</td>
      {showsMode && <td class="wide-only">{mode}</td>}
      <td class="wide-only">{tags}</td>
      <td class={`nowrap ${status === "idle" ? "muted" : ""}`} title={t("assets.statusHint")}>
        <Dot tone={tones[status]} /> {t(`assets.${status}`)}
        {asset.lastContactAt && <div class="muted small">{recentTime(asset.lastContactAt)}</div>}
      </td>
    </tr>
  );
}
