import type { Access, Instance } from "../api-types";
import { link, showInstance } from "../api/connection";
import { Badge, Dot } from "../components/Badge";
import { Button } from "../components/controls";
import { language, t, toggleLanguage } from "../i18n";
import { access, instances, isOperator, operatorCommand } from "../state/live";
import { isDark, toggleTheme } from "../state/theme";
import { InForce } from "./InForce";
import { instanceLabel } from "./names";

export function TopBar() {
  const shown = access.value;
  const live = link.value === "live";
  const liveness = t(live ? "link.live" : link.value === "connecting" ? "link.connecting" : "link.down");
  return (
    <header class="top">
      {shown && <InstanceSummary shown={shown} />}
      <span class="grow" />
      <span class="liveness" title={liveness}>
        <Dot tone={live ? "good" : "caution"} />
        <span class="wide-only">{liveness}</span>
      </span>
      {shown && <RoleBadge />}
      <Button
        label={language.value === "en" ? "中文" : "EN"}
        title={t("top.language")}
        look="quiet"
        onClick={toggleLanguage}
      />
      <Button
        label={t(isDark.value ? "top.light" : "top.dark")}
        icon={isDark.value ? "sun" : "moon"}
        look="quiet"
        compact="always"
        onClick={toggleTheme}
      />
    </header>
  );
}

function RoleBadge() {
  return isOperator.value ? (
    <Badge tone="accent" icon="shield">
      {t("top.operator")}
    </Badge>
  ) : (
    <Badge icon="eye" title={t("common.operatorOnly", { command: operatorCommand.value })}>
      {t("top.viewOnly")}
    </Badge>
  );
}

function choose(instance: Instance | undefined): void {
  if (instance?.relayed) showInstance(instance.pid);
  else if (instance) location.assign(`http://127.0.0.1:${instance.port}/`);
}

function InstanceSummary({ shown }: { shown: Access }) {
  const all = instances.value.toSorted((a, b) => a.startedAt.localeCompare(b.startedAt));
  const asking = all.find((instance) => instance.pid !== shown.pid && instance.approvals > 0);
  return (
    <>
      <select
        class="input instances"
        aria-label={t("instance.label")}
        title={all.find((instance) => instance.pid === shown.pid)?.folder ?? undefined}
        value={shown.pid}
        onChange={(event) => choose(all.find((instance) => String(instance.pid) === event.currentTarget.value))}
      >
        {!all.some((instance) => instance.pid === shown.pid) && (
          <option value={shown.pid}>{t("common.loading")}</option>
        )}
        {all.map((instance) => (
          <option key={instance.pid} value={instance.pid}>
            {instanceLabel(instance)} · {instance.target ?? t("instance.idle")}
            {instance.approvals > 0 && ` · ${t("approval.title")}`}
          </option>
        ))}
      </select>
      <InForce modeAtStart={shown.permissionMode} />
      {shown.demo && <Badge tone="special">{t("top.demo")}</Badge>}
      {asking && (
        <Button
          label={t("instance.asking")}
          title={instanceLabel(asking)}
          icon="warning"
          look="stopping"
          compact="narrow"
          onClick={() => choose(asking)}
        />
      )}
    </>
  );
}
