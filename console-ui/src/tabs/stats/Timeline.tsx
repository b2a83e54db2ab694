import type { Statistics, Tally } from "../../api-types";
import { Dot } from "../../components/Badge";
import { Card } from "../../components/layout";
import { number } from "../../format";
import { t } from "../../i18n";
import { auditLink, filters } from "../audit/filters";
import { hoursAfter, type Period } from "../audit/periods";
import { percent } from "./figures";

/** As many as fit on a phone. */
const MAX_LABELS = 6;
/** The server leaves out earlier days. */
const MAX_DAYS = 90;

/** The next even number above `value` that has at most two significant digits, so that its half is whole too. */
function axisTop(value: number): number {
  const step = 2 * 10 ** Math.max(0, Math.floor(Math.log10(Math.max(value, 1) / 2)));
  return (Math.floor(value / step) + 1) * step;
}

export function Timeline({ stats: { byHour, byDay } }: { stats: Statistics }) {
  const isHourly = byHour.length > 0;
  const columns = isHourly ? byHour : byDay;
  const filled = columns.filter((column) => column.requests > 0);
  const isCut = columns.length >= MAX_DAYS;
  const top = axisTop(Math.max(0, ...columns.map((column) => column.requests)));
  const labelEvery = Math.ceil(columns.length / MAX_LABELS);

  // The time in force may begin inside the first column or end inside the last, and then bounds its link too.
  const periodOf = (column: Tally): Period => {
    const { since, until } = filters();
    const end = isHourly ? (columns[columns.indexOf(column) + 1]?.key ?? hoursAfter(column.key, 1)) : column.key;
    return {
      since: since && column === filled[0] && !isCut ? since : column.key,
      until: until && column === filled.at(-1) ? until : end,
    };
  };
  const legend = (
    <ul class="row legend">
      <li>
        <Dot tone="danger" /> {t("stats.failed")}
      </li>
      <li>
        <Dot tone="special" /> {t("stats.refused")}
      </li>
      <li>
        <Dot tone="neutral" /> {t("stats.others")}
      </li>
    </ul>
  );
  const title = t(isHourly ? "stats.byHour" : isCut ? "stats.byLatestDays" : "stats.byDay", { count: columns.length });
  return (
    <Card title={title} actions={legend}>
      <div class="card-body timeline">
        <div class="axis" aria-hidden="true">
          {[top, top / 2, 0].map((tick) => (
            <span key={tick}>{number(tick)}</span>
          ))}
        </div>
        {columns.map((column, index) => {
          const { key, requests, failed, refused } = column;
          const description = t("stats.column", { ...column });
          return (
            <div key={key} class="slot">
              {requests === 0 ? (
                <div class="column" />
              ) : (
                <a class="column" href={auditLink(periodOf(column))} aria-label={description} title={description}>
                  <i class="danger" style={{ height: percent(failed, top) }} />
                  <i class="special" style={{ height: percent(refused, top) }} />
                  <i class="neutral" style={{ height: percent(requests - failed - refused, top) }} />
                </a>
              )}
              {index % labelEvery === 0 && (
                <span aria-hidden="true">{isHourly ? `${key.slice(11)}\n${key.slice(5, 10)}` : key.slice(5)}</span>
              )}
            </div>
          );
        })}
      </div>
    </Card>
  );
}
