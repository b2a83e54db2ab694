import { useState } from "preact/hooks";
import type { EntryPage } from "../../api-types";
import { act, download, get } from "../../api/client";
import { Button, Pager } from "../../components/controls";
import { ConfirmButton } from "../../components/Dialog";
import { Card, Empty, Page } from "../../components/layout";
import { Loaded } from "../../components/Loaded";
import { t } from "../../i18n";
import { params, setParams } from "../../state/address";
import { isOperator, markChanged, operatorCommand } from "../../state/live";
import { toast } from "../../state/toasts";
import { AuditTable } from "./AuditTable";
import { ChainStatus } from "./ChainStatus";
import { Coverage } from "../../record/Coverage";
import { EntryDetail } from "./EntryDetail";
import { FilterBar } from "./FilterBar";
import { historyQuery, isFiltered, NO_ENTRY, useAnswer } from "./filters";
import "./audit.css";

const PAGE_SIZE = 50;

export function AuditTab() {
  const [archives, setArchives] = useState(0);
  const number = Number(/^[1-9]\d{0,6}$/.exec(params.value.page ?? "")?.[0] ?? 1);
  const query = { ...historyQuery(), limit: PAGE_SIZE, skip: (number - 1) * PAGE_SIZE };
  const answer = useAnswer(query, (asked) => get("/api/history", asked));
  const opened = params.value.entry;
  // A link can name any entry, and new ones push an opened one off its page.
  const isElsewhere = !answer.isStale && !answer.data?.entries.some((entry) => entry.id === opened);

  const archive = async () => {
    const result = await act("/api/audit/archive", {});
    if (!result) return;
    if (result.archived) toast("good", t("audit.archived", { count: result.records, file: result.file ?? "" }));
    else toast("neutral", t("audit.empty"));
    setArchives(archives + 1);
    markChanged("audit");
  };
  const actions = (
    <>
      <Export format="csv" label="CSV" />
      <Export format="jsonl" label="JSONL" />
      <Export format="markdown" label={t("audit.report")} />
      <ConfirmButton
        label={t("audit.archive")}
        icon="archive"
        compact="narrow"
        disabled={!isOperator.value}
        title={isOperator.value ? undefined : t("common.operatorOnly", { command: operatorCommand.value })}
        question={t("audit.archiveQuestion")}
        consequence={t("audit.archiveConsequence")}
        onClick={archive}
      />
    </>
  );
  const close = <Button label={t("common.close")} icon="close" compact="always" onClick={() => setParams(NO_ENTRY)} />;
  return (
    <Page title={t("tab.audit")} summary={t("audit.about")} actions={actions}>
      <Coverage page={answer.data} />
      <ChainStatus key={archives} />
      <FilterBar />
      {opened && isElsewhere && (
        <Card title={t("audit.opened")} actions={close}>
          <div class="card-body">
            <EntryDetail key={opened} id={opened} />
          </div>
        </Card>
      )}
      <section class="card matching" aria-label={t("audit.entries")} aria-busy={answer.isStale}>
        <Loaded resource={answer}>{(page) => <Entries page={page} number={number} isStale={answer.isStale} />}</Loaded>
      </section>
    </Page>
  );
}

function Export({ format, label }: { format: "csv" | "jsonl" | "markdown"; label: string }) {
  return (
    <Button
      label={label}
      icon="download"
      title={format === "markdown" ? t("audit.reportHint") : t("audit.export", { format: label })}
      onClick={() => download("/api/history/export", { ...historyQuery(), format })}
    />
  );
}

function Entries({ page: { total, entries }, number, isStale }: { page: EntryPage; number: number; isStale: boolean }) {
  const pages = Math.ceil(total / PAGE_SIZE);
  const turnTo = (page: number) => () => setParams({ ...NO_ENTRY, page: page > 1 && page });
  return (
    <>
      <header class="card-head">
        <h2 aria-live="polite">
          {isStale ? t("audit.searching") : t(isFiltered() ? "audit.matches" : "audit.count", { count: total })}
        </h2>
      </header>
      {entries.length > 0 && <AuditTable entries={entries} />}
      {total === 0 &&
        (isFiltered() ? (
          <Empty icon="search" tone="neutral" title={t("common.noMatch")} hint={t("common.noMatchHint")} />
        ) : (
          <Empty icon="audit" title={t("audit.empty")} hint={t("audit.emptyHint")} />
        ))}
      {total > 0 && (pages > 1 || number > 1) && (
        <Pager
          summary={t("audit.page", { page: number, pages })}
          onBack={number > 1 ? turnTo(Math.min(number - 1, pages)) : undefined}
          onForward={number < pages ? turnTo(number + 1) : undefined}
        />
      )}
    </>
  );
}
