import { useState } from "preact/hooks";
import type { Entry, EntryApproval, EntryHost } from "../../api-types";
import { get } from "../../api/client";
import { useResource } from "../../api/useResource";
import { Button } from "../../components/controls";
import { Icon } from "../../components/Icon";
import { Facts, Notice } from "../../components/layout";
import { Loaded } from "../../components/Loaded";
import { RiskBadge } from "../../components/status";
import { verbatim, Verbatim } from "../../components/text";
import { dateTime, duration } from "../../format";
import { named, t } from "../../i18n";
import { conversationLabel, UNNAMED_PERSON } from "../../record/names";
import { EntryStatusBadge } from "../../record/Status";
import { linkTo } from "../../state/address";
import { EntryUndo } from "./EntryUndo";
import { auditLink } from "./filters";
import { Steps } from "./Steps";

/** Further hosts are drawn after a click. */
const MAX_OPEN_HOSTS = 20;

export function EntryDetail({ id }: { id: string }) {
  const resource = useResource("audit", () => get("/api/history/entry", { id }), [id]);
  return <Loaded resource={resource}>{(entry) => <Whole entry={entry} />}</Loaded>;
}

const joined = (parts: (string | null)[], between = " · ") => verbatim(parts.filter(Boolean).join(between));

const personName = (name: string | null) => (name === UNNAMED_PERSON ? t("audit.viewer") : verbatim(name));

function Whole({ entry }: { entry: Entry }) {
  const { conversation, approval, changeId } = entry;
  return (
    <article class="stack whole-entry" aria-label={entry.id}>
      {entry.damage && <Notice tone="danger">{t(`damage.${entry.damage}Hint`)}</Notice>}
      {entry.what && (
        <pre class="code" tabIndex={0}>
          <Verbatim text={entry.what} />
        </pre>
      )}
      <Facts
        items={[
          [
            t("field.status"),
            <>
              <EntryStatusBadge status={entry.status} exitCode={entry.exitCode} errorCode={entry.errorCode} />{" "}
              {joined([entry.errorCode, entry.message])}
            </>,
          ],
          [t("field.time"), `${dateTime(entry.startedAt)} · ${duration(entry.durationMs)}`],
          [t("field.reason"), verbatim(entry.reason)],
          [t(approval?.approved ? "audit.approvedBy" : "audit.deniedBy"), approval && answerer(approval)],
          [t("audit.comment"), verbatim(approval?.comment ?? null)],
          [t("audit.grant"), verbatim(approval?.grantId ?? null)],
          [t("audit.doneBy"), personName(entry.person)],
          [t("audit.stoppedBy"), personName(entry.stoppedBy)],
          [t("filter.hosts"), entry.hosts.length > 0 ? <Hosts hosts={entry.hosts} /> : null],
          [t("audit.user"), joined(entry.users, ", ")],
          [t("field.account"), joined(entry.accounts, ", ")],
          [t("field.risk"), entry.risk && <RiskBadge risk={entry.risk} />],
          [
            t("field.operation"),
            joined([
              named("kind", entry.kind),
              entry.tool ?? entry.operation,
              entry.byPerson ? t("audit.byPerson") : null,
            ]),
          ],
          [
            t("field.conversation"),
            conversation && (
              <a class="narrowing" href={auditLink({ conversation: conversation.key })}>
                <Verbatim text={conversationLabel(conversation)} />
              </a>
            ),
          ],
          [t("audit.folder"), verbatim(conversation?.folder ?? null)],
          [t("audit.token"), verbatim(conversation?.tokenName ?? null)],
          [t("audit.takesBack"), verbatim(entry.undoes)],
          [t("audit.ids"), joined([entry.id, changeId, entry.jobId])],
        ]}
      />
      <Steps entry={entry} />
      <div class="row">
        {conversation && entry.stepCount > 0 && (
          <a class="button" href={linkTo("terminal", { conversation: conversation.key, entry: entry.id })}>
            <Icon name="terminal" />
            {t("audit.inTerminal")}
          </a>
        )}
        {changeId && <EntryUndo changeId={changeId} hosts={entry.hosts} />}
      </div>
    </article>
  );
}

const answerer = ({ person, via }: EntryApproval) =>
  joined([person, person && !via ? null : named("via", via ?? "unknown")]);

function Hosts({ hosts }: { hosts: EntryHost[] }) {
  const [isWhole, setWhole] = useState(hosts.length <= MAX_OPEN_HOSTS);
  const troubleFirst = hosts.toSorted(
    (a, b) => Number(a.status === "ok") - Number(b.status === "ok") || a.name.localeCompare(b.name),
  );
  return (
    <>
      <ul class="entry-hosts">
        {troubleFirst.slice(0, isWhole ? undefined : MAX_OPEN_HOSTS).map(({ name, address, status, outcome }) => (
          <li key={name} class="row" aria-label={name}>
            <a class="narrowing" href={auditLink({ hosts: name })}>
              <Verbatim text={name} />
            </a>
            {address && address !== name && <span class="muted">{verbatim(address)}</span>}
            {/* A host that a change never reached has the status of the whole change. */}
            {outcome !== "untouched" && <EntryStatusBadge status={status} />}
            {outcome && outcome !== status && named("outcome", outcome)}
          </li>
        ))}
      </ul>
      {!isWhole && (
        <Button label={t("changes.showHosts", { count: hosts.length })} look="quiet" onClick={() => setWhole(true)} />
      )}
    </>
  );
}
