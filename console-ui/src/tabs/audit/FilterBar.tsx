import { useEffect, useRef, useState } from "preact/hooks";
import type { EntryKind } from "../../api-types";
import { get } from "../../api/client";
import { useResource } from "../../api/useResource";
import { Button, Filter } from "../../components/controls";
import { Icon } from "../../components/Icon";
import { named, t } from "../../i18n";
import { conversationLabel } from "../../record/names";
import { printable } from "../../unprintable";
import { clearFilters, filters, FLAGS, isFiltered, LINKED, setFilters } from "./filters";
import { presets } from "./periods";

const KINDS: EntryKind[] = [
  "command",
  "job",
  "batch",
  "survey",
  "file",
  "change",
  "session",
  "control",
  "agent",
  "damage",
];
/** A search can take seconds, so it waits for a pause in the typing. */
const PAUSE_MS = 350;

export function FilterBar() {
  const given = filters();
  const kinds = new Set([...KINDS, given.kind ?? "command"]);
  return (
    <div class="card row filters" role="search" aria-label={t("filter.label")}>
      <div class="search">
        <Icon name="search" />
        <TypedFilter name="text" hint={t("filter.textHint")} />
      </div>
      <TypedFilter name="hosts" hint={t("filter.hostsHint")} />
      <Filter
        label={t("filter.kind")}
        value={given.kind ?? ""}
        options={[...kinds].map((kind) => [kind, named("kind", kind)])}
        onChange={(kind) => setFilters({ kind })}
      />
      <Presets />
      <div class="row period">
        <TypedFilter name="since" hint={t("filter.sinceHint")} />
        <TypedFilter name="until" hint={t("filter.untilHint")} />
      </div>
      {FLAGS.map((name) => (
        <Button
          key={name}
          label={t(`filter.${name}`)}
          pressed={given[name] === "true"}
          onClick={() => setFilters({ [name]: given[name] !== "true" })}
        />
      ))}
      {LINKED.map((name) => {
        const value = given[name];
        if (!value) return null;
        if (name === "conversation") return <ConversationChip key={name} value={value} />;
        return <Chip key={name} name={name} text={name === "approver" ? value : named(name, value)} />;
      })}
      {isFiltered() && <Button label={t("filter.clear")} look="quiet" onClick={clearFilters} />}
    </div>
  );
}

/** Half a time is an error, so a time applies only on Enter or on leaving its field. */
function TypedFilter({ name, hint }: { name: "text" | "hosts" | "since" | "until"; hint: string }) {
  const [draft, setDraft] = useState<string>();
  const timer = useRef<number>(undefined);
  // One spell of typing is one step for Back.
  const lastApplied = useRef<string>(undefined);
  useEffect(() => () => clearTimeout(timer.current), []);
  const apply = (value: string) => {
    clearTimeout(timer.current);
    const before = filters()[name] ?? "";
    if (value !== before) setFilters({ [name]: value }, lastApplied.current === before ? "replace" : "push");
    lastApplied.current = value;
    setDraft(undefined);
  };
  const finish = () => {
    if (draft !== undefined) apply(draft);
    lastApplied.current = undefined;
  };
  const type = (value: string) => {
    setDraft(value);
    clearTimeout(timer.current);
    if (name === "text" || name === "hosts") timer.current = window.setTimeout(() => apply(value), PAUSE_MS);
  };
  return (
    <input
      class={`input ${name}`}
      enterKeyHint="search"
      maxLength={500}
      spellcheck={false}
      autocapitalize="off"
      aria-label={t(`filter.${name}`)}
      placeholder={hint}
      title={hint}
      value={draft ?? filters()[name] ?? ""}
      onInput={(event) => type(event.currentTarget.value)}
      onKeyDown={(event) => event.key === "Enter" && finish()}
      onBlur={finish}
    />
  );
}

function Presets() {
  const { since, until } = filters();
  const all = presets();
  const [chosen] = all.find(([, period]) => period.since === since && period.until === until) ?? [];
  const choose = (key: string) => setFilters({ since: null, until: null, ...all.find(([name]) => name === key)?.[1] });
  return (
    <select
      class="input"
      aria-label={t("field.time")}
      value={chosen ?? ""}
      onChange={(event) => choose(event.currentTarget.value)}
    >
      {all.map(([name]) => (
        <option key={name} value={name}>
          {t(name)}
        </option>
      ))}
      {!chosen && <option value="">{t("period.other")}</option>}
    </select>
  );
}

function Chip({ name, text }: { name: (typeof LINKED)[number]; text: string }) {
  const filter = t("filter.chip", { name: t(`filter.${name}`), value: printable(text) });
  const label = t("filter.remove", { filter });
  return (
    <button
      type="button"
      class="button filter-chip"
      aria-label={label}
      title={label}
      onClick={() => setFilters({ [name]: null })}
    >
      <span class="clip">{filter}</span>
      <Icon name="close" />
    </button>
  );
}

function ConversationChip({ value }: { value: string }) {
  const { data } = useResource("audit", () => get("/api/history", { conversation: value, limit: 1 }), [value]);
  const conversation = data?.entries[0]?.conversation;
  return <Chip name="conversation" text={conversation?.key === value ? conversationLabel(conversation) : value} />;
}
