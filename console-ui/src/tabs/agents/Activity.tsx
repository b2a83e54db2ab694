import type { Board } from "../../api-types";
import { Card } from "../../components/layout";
import { number } from "../../format";
import { t } from "../../i18n";
import { printable } from "../../unprintable";
import { folderName, isAutopilotOn, wantsPerson, type Row } from "./rows";

const MAX_BARS = 6;
const DAY_MS = 24 * 3600 * 1000;

interface Count {
  key: string;
  count: number;
}

function tally(keys: (string | null | undefined)[]): Count[] {
  const counts = new Map<string, number>();
  for (const key of keys) if (key) counts.set(key, (counts.get(key) ?? 0) + 1);
  const all = [...counts].map(([key, count]) => ({ key: printable(key), count }));
  return all.sort((a, b) => b.count - a.count).slice(0, MAX_BARS);
}

export function Activity({ rows, board }: { rows: Row[]; board: Board }) {
  const count = (test: (row: Row) => boolean) => number(rows.filter(test).length);
  const costs = rows.flatMap((row) => row.session?.costUsd ?? []);
  const totals: [label: string, value: string][] = [
    [t("agents.lastDay"), count((row) => Date.now() - Date.parse(row.lastActivity) < DAY_MS)],
    [t("agents.status.running"), count((row) => row.session?.status === "running")],
    [t("agents.status.needs_input"), count(wantsPerson)],
    [t("agents.autopilot"), count((row) => isAutopilotOn(row, board))],
    [t("agents.cost"), costs.length ? `$${costs.reduce((sum, cost) => sum + cost).toFixed(2)}` : "–"],
  ];
  const charts: [title: string, counts: Count[]][] = [
    [t("agents.byHarness"), tally(rows.map((row) => row.harness))],
    [t("agents.byFolder"), tally(rows.map((row) => folderName(row.cwd)))],
    [t("agents.byModel"), tally(rows.map((row) => row.session?.model))],
  ];
  return (
    <>
      <h2 class="muted">{t("agents.activity")}</h2>
      <dl class="totals">
        {totals.map(([label, value]) => (
          <div key={label} class="card">
            <dt class="muted small clip">{label}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
      <div class="columns">
        {charts.map(
          ([title, counts]) =>
            counts.length > 0 && (
              <Card key={title} title={title}>
                <Bars counts={counts} />
              </Card>
            ),
        )}
      </div>
    </>
  );
}

function Bars({ counts }: { counts: Count[] }) {
  const largest = Math.max(1, ...counts.map(({ count }) => count));
  return (
    <ul class="card-body bars">
      {counts.map(({ key, count }) => (
        <li key={key}>
          <span class="clip" title={key}>
            {key}
          </span>
          <span class="track">
            <i style={{ width: `${(100 * count) / largest}%` }} />
          </span>
          <span class="figure">{number(count)}</span>
        </li>
      ))}
    </ul>
  );
}
