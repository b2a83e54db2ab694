import type { Statistics } from "../../api-types";
import { get } from "../../api/client";
import type { Tone } from "../../components/Badge";
import { Empty, Page } from "../../components/layout";
import { Loaded } from "../../components/Loaded";
import { number } from "../../format";
import { t } from "../../i18n";
import { Coverage } from "../../record/Coverage";
import { FilterBar } from "../audit/FilterBar";
import { auditLink, historyQuery, isFiltered, useAnswer, type Filters } from "../audit/filters";
import { Breakdown } from "./Breakdown";
import { FIGURES } from "./figures";
import { Timeline } from "./Timeline";
import "./stats.css";

export function StatsTab() {
  const answer = useAnswer(historyQuery(), (query) => get("/api/history/stats", query));
  const coverage = useAnswer({ limit: 1 }, (query) => get("/api/history", query));
  return (
    <Page title={t("tab.stats")} summary={t("stats.about")}>
      <Coverage page={coverage.data} />
      <FilterBar />
      <section class="statistics matching" aria-label={t("stats.figures")} aria-busy={answer.isStale}>
        <Loaded resource={answer}>{(stats) => <Figures stats={stats} />}</Loaded>
      </section>
    </Page>
  );
}

function Figures({ stats }: { stats: Statistics }) {
  return (
    <>
      <div class="totals">
        {FIGURES.map(({ name, tone, only }) => (
          <Total key={name} label={t(`stats.${name}`)} value={stats.total[name]} tone={tone} only={only} />
        ))}
        <Total label={t("filter.hosts")} value={stats.hosts} />
      </div>
      {stats.total.requests > 0 ? (
        <>
          <Timeline stats={stats} />
          <div class="breakdowns">
            <Breakdown by="hosts" tallies={stats.byHost} all={stats.hosts} />
            <Breakdown by="status" tallies={stats.byStatus} />
            <Breakdown by="kind" tallies={stats.byKind} />
            <Breakdown by="risk" tallies={stats.byRisk} />
            <Breakdown by="approver" tallies={stats.byApprover} />
          </div>
        </>
      ) : (
        <div class="card">
          {isFiltered() ? (
            <Empty icon="search" tone="neutral" title={t("common.noMatch")} hint={t("common.noMatchHint")} />
          ) : (
            <Empty icon="stats" title={t("stats.empty")} hint={t("stats.emptyHint")} />
          )}
        </div>
      )}
    </>
  );
}

function Total({ label, value, tone, only }: { label: string; value: number; tone?: Tone; only?: Filters }) {
  return (
    <a class="card" href={auditLink(only)}>
      <div class="muted small clip">{label}</div>
      <strong class={tone && value > 0 ? `toned ${tone}` : ""}>{number(value)}</strong>
    </a>
  );
}
