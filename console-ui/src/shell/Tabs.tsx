import type { ComponentChildren, FunctionComponent } from "preact";
import { useErrorBoundary } from "preact/hooks";
import type { Settings, TabId } from "../api-types";
import { get } from "../api/client";
import { useResource, type Resource } from "../api/useResource";
import { Badge } from "../components/Badge";
import { Icon } from "../components/Icon";
import { Empty } from "../components/layout";
import { t } from "../i18n";
import { linkTo, noteShownTab, wantedTab } from "../state/address";
import { jobs } from "../state/live";
import { AgentsTab } from "../tabs/agents/AgentsTab";
import { AssetsTab } from "../tabs/AssetsTab";
import { AuditTab } from "../tabs/audit/AuditTab";
import { ChangesTab } from "../tabs/changes/ChangesTab";
import { JobsTab } from "../tabs/JobsTab";
import { TAB_ORDER } from "../tabs/order";
import { SessionsTab } from "../tabs/sessions/SessionsTab";
import { SettingsTab } from "../tabs/settings/SettingsTab";
import { StatsTab } from "../tabs/stats/StatsTab";
import { TerminalTab } from "../tabs/terminal/TerminalTab";
import { TopologyTab } from "../tabs/topology/TopologyTab";

const views: Record<TabId, FunctionComponent<{ settings: Resource<Settings> }>> = {
  terminal: TerminalTab,
  assets: AssetsTab,
  topology: TopologyTab,
  jobs: JobsTab,
  changes: ChangesTab,
  agents: AgentsTab,
  audit: AuditTab,
  stats: StatsTab,
  sessions: SessionsTab,
  settings: SettingsTab,
};

export function Tabs({ banner }: { banner: ComponentChildren }) {
  const settings = useResource("settings", () => get("/api/settings"));
  if (!settings.data && !settings.error) return null;
  const visible = TAB_ORDER.filter((id) => settings.data?.consoleTabs.visible.includes(id) ?? id !== "agents");
  // The Sessions tab can be hidden, and the grants are then in Settings, which cannot.
  const withGrants = visible.includes("sessions") ? "sessions" : "settings";
  const wanted = wantedTab.value === "grants" ? withGrants : wantedTab.value;
  const current = visible.find((id) => id === wanted) ?? visible[0] ?? "settings";
  noteShownTab(current);
  const View = views[current];
  return (
    <>
      <nav class="tabs" aria-label={t("tab.label")}>
        {visible.map((id) => (
          <a key={id} href={linkTo(id)} aria-current={id === current ? "page" : undefined}>
            <Icon name={id} />
            {t(`tab.${id}`)}
            {id === "jobs" && <RunningJobs />}
          </a>
        ))}
      </nav>
      <main class="main" tabIndex={-1}>
        {banner}
        <Contained key={current}>
          <View settings={settings} />
        </Contained>
      </main>
    </>
  );
}

function RunningJobs() {
  const count = jobs.value.filter((job) => job.state === "RUNNING").length;
  return count > 0 ? <Badge tone="accent">{count}</Badge> : null;
}

/** A tab that cannot draw its data must not take approvals and the other tabs with it. */
function Contained({ children }: { children: ComponentChildren }) {
  const [error] = useErrorBoundary((cause) => console.error(cause)) as [unknown, unknown];
  return (
    <div class="view">
      {error ? <Empty icon="warning" tone="danger" title={t("tab.failed")} hint={t("tab.failedHint")} /> : children}
    </div>
  );
}
