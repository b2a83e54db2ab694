import type { Entry } from "../../api-types";
import { Badge } from "../../components/Badge";
import { Icon } from "../../components/Icon";
import { Verbatim } from "../../components/text";
import { dateTime, recentTime } from "../../format";
import { named, t } from "../../i18n";
import { entryTitle } from "../../record/names";
import { EntryStatusBadge } from "../../record/Status";
import { params, setParams } from "../../state/address";
import { Approver } from "./Approver";
import { EntryDetail } from "./EntryDetail";
import { NO_ENTRY } from "./filters";
import { Hits } from "./Hits";

/** How much a row shows. The opened entry has the rest. */
const MAX_NAMES = 3;
const MAX_CHARS = 300;

export function AuditTable({ entries }: { entries: Entry[] }) {
  return (
    <table class="table fixed audit">
      <thead>
        <tr>
          <th class="when">{t("field.time")}</th>
          <th class="where">{t("filter.hosts")}</th>
          <th class="who">{t("audit.user")}</th>
          <th>{t("audit.what")}</th>
          <th class="outcome">{t("field.status")}</th>
          <th class="approver">{t("filter.approver")}</th>
        </tr>
      </thead>
      <tbody>
        {entries.map((entry) => (
          <Row key={entry.id} entry={entry} />
        ))}
      </tbody>
    </table>
  );
}

function few(names: string[]): string {
  const more = names.length - MAX_NAMES;
  return names.slice(0, MAX_NAMES).join(", ") + (more > 0 ? ` +${more}` : "");
}

function Row({ entry }: { entry: Entry }) {
  const isOpen = params.value.entry === entry.id;
  const toggle = () => setParams({ ...NO_ENTRY, entry: !isOpen && entry.id });
  const kind = !["command", "change"].includes(entry.kind) && named("kind", entry.kind);
  const remark = [kind, entry.reason ?? entry.message].filter(Boolean).join(" · ");
  return (
    <>
      <tr class={`summary ${entry.damage ? "damaged" : ""}`} onClick={toggle}>
        <td class="when">
          <button type="button" class="disclosure muted" aria-expanded={isOpen} title={dateTime(entry.startedAt)}>
            <Icon name="right" />
            {recentTime(entry.startedAt)}
          </button>
        </td>
        <td class="where">
          <Verbatim text={few(entry.hosts.map((host) => host.name).sort())} />
        </td>
        <td class="who muted">
          <Verbatim text={few(entry.users.length === 0 && entry.person ? [entry.person] : entry.users)} />
        </td>
        <td class="what">
          <div class="mono asked">
            <Verbatim text={entryTitle(entry).slice(0, MAX_CHARS).replaceAll("\n", " ↵ ")} />
          </div>
          <div class="clip muted small">
            {entry.isChange && <strong class="toned caution">{t("audit.isChange")} </strong>}
            <Verbatim text={remark.slice(0, MAX_CHARS)} />
          </div>
          <Hits entry={entry} />
        </td>
        <td class="outcome">
          <div class="tags">
            <EntryStatusBadge status={entry.status} exitCode={entry.exitCode} errorCode={entry.errorCode} />
            {entry.damage && (
              <Badge tone="danger" icon="warning" title={t(`damage.${entry.damage}Hint`)}>
                {t(`damage.${entry.damage}`)}
              </Badge>
            )}
          </div>
        </td>
        <td class="approver">{entry.approval && <Approver approval={entry.approval} />}</td>
      </tr>
      {isOpen && (
        <tr class="detail">
          <td colSpan={6}>
            <EntryDetail id={entry.id} />
          </td>
        </tr>
      )}
    </>
  );
}
