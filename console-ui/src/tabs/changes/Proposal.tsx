// A change that waits for its approval. The server has masked all of its text, and folded equal steps.
import type { ComponentChildren } from "preact";
import type { Deed, ShownChange, ShownHost, ShownStep } from "../../api-types";
import { Badge } from "../../components/Badge";
import { Facts, Notice } from "../../components/layout";
import { RiskReason } from "../../components/RiskReason";
import { CommandText, Verbatim } from "../../components/text";
import { duration } from "../../format";
import { t } from "../../i18n";
import { inWaves } from "./waves";

/** A longer list of hosts is opened with a click. */
const MAX_OPEN_HOSTS = 12;

const diffClasses: Record<string, string> = { "+": "added", "-": "removed", "@": "remark", "\\": "remark" };

function hasNoUndo(deed: Deed): boolean {
  return deed.type === "file" ? deed.action === "download" : deed.undo === null && !deed.onlyReads;
}

function onFailure({ rollsBack, steps }: ShownChange): string {
  if (!rollsBack) return t("proposal.stays");
  const hasUndoCommands = steps.some(({ deed }) => deed.type === "run" && deed.undo !== null);
  return t(hasUndoCommands ? "proposal.rollsBack" : "proposal.restores");
}

export function proposalTitle({ undoes, isDownload, hosts }: ShownChange): string {
  if (undoes !== null) return t("proposal.undo", { id: undoes, count: hosts.length });
  return t(isDownload ? "proposal.download" : "proposal.change", { count: hosts.length });
}

export function Proposal({ change }: { change: ShownChange }) {
  const { statedReason, check, revertAfterSeconds } = change;
  return (
    <>
      {statedReason !== null && (
        <p class="stated-reason">
          <span class="muted small label">
            {t(change.undoes === null ? "proposal.reason" : "proposal.reasonGiven")}
          </span>{" "}
          <Verbatim text={statedReason} />
        </p>
      )}
      <RiskReason label={t("proposal.risk")} text={change.riskReason} />
      {change.masksShellSyntax && <Notice tone="danger">{t("proposal.maskedSyntax")}</Notice>}
      <NoUndo steps={change.steps} />
      <Hosts change={change} />
      {change.steps.map((step, index) => (
        <Step key={index} step={step} change={change} />
      ))}
      <Facts
        items={[
          [t("proposal.check"), check && <Command text={check} />],
          [t("proposal.onFailure"), change.isDownload ? null : onFailure(change)],
          [
            t("proposal.timer"),
            revertAfterSeconds && t("proposal.revertAfter", { time: duration(revertAfterSeconds * 1000) }),
          ],
        ]}
      />
    </>
  );
}

function Command({ text }: { text: string }) {
  return (
    <pre>
      <CommandText text={text} />
    </pre>
  );
}

function NoUndo({ steps }: { steps: ShownStep[] }) {
  const describe = ({ number, deed }: ShownStep): string =>
    deed.type === "run"
      ? t("proposal.noUndoRun", { n: number, command: deed.command })
      : t("proposal.noUndoDownload", { n: number, path: deed.path });
  const lines = [...new Set(steps.filter((step) => hasNoUndo(step.deed)).map(describe))];
  if (lines.length === 0) return null;
  return (
    <Notice tone="danger">
      <strong>{t("proposal.cannotUndo")}</strong>
      <ul>
        {lines.map((line) => (
          <li key={line}>
            <Verbatim text={line} />
          </li>
        ))}
      </ul>
    </Notice>
  );
}

function Hosts({ change: { hosts, waves } }: { change: ShownChange }) {
  const shared = (field: "account" | "cwd"): string | undefined =>
    hosts.every((host) => host[field] === hosts[0]?.[field]) ? hosts[0]?.[field] : undefined;
  const [account, cwd] = [shared("account"), shared("cwd")];
  const describe = (host: ShownHost): string =>
    [host.label, account === undefined && host.account, cwd === undefined && host.cwd].filter(Boolean).join(" · ");
  const list = (wave: ShownHost[]) => (
    <ul class="tags">
      {wave.map((host) => (
        <li key={host.name} class="host-tag">
          <Verbatim text={describe(host)} />
        </li>
      ))}
    </ul>
  );
  const label = (index: number): string => (hosts.length > 1 ? t("changes.wave", { n: index + 1 }) : t("field.host"));
  const byWave = inWaves(hosts, waves).map((wave, index): [string, ComponentChildren] => [label(index), list(wave)]);
  const isShort = hosts.length <= MAX_OPEN_HOSTS;
  return (
    <>
      <Facts
        items={[
          ...(isShort ? byWave : []),
          [t("field.account"), account && <Verbatim text={account} />],
          [t("field.directory"), cwd && <Verbatim text={cwd} />],
        ]}
      />
      {!isShort && (
        <details>
          <summary>{t("proposal.hostsInWaves", { hosts: hosts.length, count: waves.length })}</summary>
          <Facts items={byWave} />
        </details>
      )}
    </>
  );
}

function Step({ step, change: { hosts, steps, diffs } }: { step: ShownStep; change: ShownChange }) {
  const { number, deed } = step;
  const nameOf = (index = 0): string => hosts[index]?.name ?? "";
  const names = step.hosts.map(nameOf);
  const diff = deed.type === "file" ? deed.diff : null;
  // Each diff is drawn once, at the first step that has it.
  const first = diff === null ? step : steps.find((other) => other.deed.type === "file" && other.deed.diff === diff);
  const sameAs = first && first !== step && t("proposal.sameDiff", { n: first.number, host: nameOf(first.hosts[0]) });
  const isEverywhere = names.length === hosts.length;
  return (
    <section class="step" aria-label={t("proposal.step", { n: number })}>
      <header class="row">
        <h3>{t("proposal.step", { n: number })}</h3>
        <Badge tone="accent">{t(`action.${deed.type === "file" ? deed.action : "run"}`)}</Badge>
        <code class="grow">{deed.type === "file" && <Verbatim text={deed.path} />}</code>
        {hasNoUndo(deed) && (
          <Badge tone="danger" icon="warning">
            {t("proposal.noUndo")}
          </Badge>
        )}
        {hosts.length > 1 && (
          <span class="muted small">
            {t(isEverywhere ? "proposal.allHosts" : "proposal.someHosts", { n: names.length, total: hosts.length })}
          </span>
        )}
      </header>
      {deed.type === "run" && <Command text={deed.command} />}
      <Facts
        items={[
          [t("proposal.hosts"), isEverywhere ? null : <Verbatim text={names.join(", ")} />],
          ...(deed.type === "run" ? runFacts(deed) : fileFacts(deed, names[0] ?? "")),
          [t("proposal.diff"), sameAs || null],
        ]}
      />
      {diff !== null && !sameAs && diffs[diff] && <Diff text={diffs[diff]} />}
    </section>
  );
}

type Items = Parameters<typeof Facts>[0]["items"];

function runFacts({ undo, note, onlyReads }: Extract<Deed, { type: "run" }>): Items {
  return [
    [t("proposal.note"), note && <Verbatim text={note} />],
    [t("proposal.undoCommand"), undo === null ? onlyReads ? t("proposal.onlyReads") : null : <Command text={undo} />],
  ];
}

function fileFacts(file: Extract<Deed, { type: "file" }>, firstHost: string): Items {
  const isHidden = file.diff === null && file.action !== "keep" && file.action !== "download";
  return [
    [t("proposal.link"), file.link && <Verbatim text={`${file.link} → ${file.path}`} />],
    [t("proposal.details"), file.details.length > 0 ? <Verbatim text={file.details.join("; ")} /> : null],
    [t("proposal.validate"), file.validate && <Command text={file.validate} />],
    [t("proposal.lines"), file.lineNumbersDiffer ? t("proposal.linesDiffer", { host: firstHost }) : null],
    [t("proposal.content"), isHidden ? t("proposal.notShown") : null],
  ];
}

function Diff({ text }: { text: string }) {
  return (
    <pre class="diff">
      {text.split("\n").map((line, index) => (
        <div key={index} class={diffClasses[line.charAt(0)]}>
          <Verbatim text={line} />
        </div>
      ))}
    </pre>
  );
}
