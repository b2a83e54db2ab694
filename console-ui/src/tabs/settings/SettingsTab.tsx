import type { Settings, TabId, Tabs } from "../../api-types";
import { act } from "../../api/client";
import type { Resource } from "../../api/useResource";
import { Badge } from "../../components/Badge";
import { Icon } from "../../components/Icon";
import { Card, Notice, Page } from "../../components/layout";
import { Loaded } from "../../components/Loaded";
import { Prose } from "../../components/text";
import { dateTime } from "../../format";
import { t } from "../../i18n";
import { access, isOperator, markChanged, operatorCommand } from "../../state/live";
import { GrantCards } from "../grants/GrantCards";
import { TAB_ORDER } from "../order";
import { AccountList } from "./AccountList";
import { StoreProblem } from "./StoreProblem";
import { Policy, ValueTable } from "./values";

export function SettingsTab({ settings }: { settings: Resource<Settings> }) {
  const { version, expiresAt } = access.value ?? {};
  const summary = [`Castellan ${version ?? ""}`, expiresAt && t("settings.expires", { time: dateTime(expiresAt) })];
  return (
    <Page title={t("tab.settings")} summary={summary.filter(Boolean).join(" · ")}>
      {!isOperator.value && (
        <Notice tone="accent" icon="lock">
          <Prose text={t("settings.viewOnly", { command: operatorCommand.value })} />
        </Notice>
      )}
      <Loaded resource={settings}>
        {(data) => (
          <>
            {!data.consoleTabs.visible.includes("sessions") && <GrantCards />}
            {data.weakPassword && <Notice tone="caution">{t(`accounts.weak.${data.weakPassword}`)}</Notice>}
            {data.warnings.map((warning, index) => (
              <Notice key={index} tone="caution">
                {warning}
              </Notice>
            ))}
            <div class="columns">
              <Card title={t("settings.connection")}>
                <ValueTable values={data.connection} />
                <p class="card-foot muted small path">
                  {data.configFile ? t("settings.file", { path: data.configFile }) : t("settings.noFile")}
                </p>
              </Card>
              <AccountList accounts={data.accounts} />
            </div>
            <div class="columns">
              <HostKeys store={data.knownHosts} />
              <TabSwitches tabs={data.consoleTabs} />
            </div>
            <Policy values={data.policy} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function HostKeys({ store }: { store: Settings["knownHosts"] }) {
  return (
    <Card title={t("settings.hostKeys")}>
      <StoreProblem store={store} />
      {store.hosts.length === 0 && <p class="card-body muted small">{t("settings.noHostKeys")}</p>}
      <ul class="list">
        {store.hosts.map(({ host, algorithm, fingerprint, firstSeenAt }) => (
          <li key={host + fingerprint}>
            <div class="grow">
              <div class="row">
                <strong>{host}</strong>
                {algorithm && <Badge>{algorithm}</Badge>}
              </div>
              <p class="mono">{fingerprint}</p>
              {firstSeenAt && <p class="muted small">{t("settings.firstSeen", { time: dateTime(firstSeenAt) })}</p>}
            </div>
          </li>
        ))}
      </ul>
    </Card>
  );
}

function TabSwitches({ tabs }: { tabs: Tabs }) {
  const toggle = async (id: TabId) => {
    await act("/api/console/tabs", { id, hidden: tabs.visible.includes(id) });
    markChanged("settings");
  };
  return (
    <Card title={t("settings.tabs")}>
      <StoreProblem store={tabs} />
      <div class="card-body switches">
        {TAB_ORDER.map((id) => {
          const source = tabs.sources[id];
          if (!source) return null;
          const locked = source === "config" || source === "always";
          return (
            <label key={id} class="row" title={locked ? t(`settings.locked.${source}`) : undefined}>
              <input
                type="checkbox"
                role="switch"
                class="switch"
                checked={tabs.visible.includes(id)}
                disabled={locked || !isOperator.value}
                onChange={() => void toggle(id)}
              />
              {t(`tab.${id}`)}
              {locked && <Icon name="lock" />}
            </label>
          );
        })}
      </div>
    </Card>
  );
}
