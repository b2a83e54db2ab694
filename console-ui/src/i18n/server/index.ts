// The server writes English. What has no translation here is shown as it came, so nothing is ever left out.
import { language, named } from "../index";
import { phrases } from "./phrases.zh";
import rules from "./rules.zh.json";

/** Longer clauses are not matched against patterns, whose cost grows faster than the text. */
const MAX_MATCHED_CHARS = 1000;

const whole = new Map(Object.entries(rules));
const patterns = Object.entries(phrases).map(([english, chinese]): [RegExp, string] => [
  new RegExp(`^${english.replace(/[.*+?^$()|[\]\\]/g, "\\$&").replaceAll("{}", "(.+?)")}$`),
  chinese,
]);

function phrase(text: string): string | undefined {
  if (whole.has(text) || text.length > MAX_MATCHED_CHARS) return whole.get(text);
  for (const [pattern, chinese] of patterns) {
    const found = pattern.exec(text);
    if (found) return chinese.replace(/\{(\d)\}/g, (_, place: string) => found[Number(place)] ?? "");
  }
  return undefined;
}

/** A phrase, alone or after the program or the hosts that it is about. */
function statement(text: string): string {
  // Programs whose names end in `passwd` have no colon after them.
  const [, subject = "", said = ""] = /^(.*?: |\S*passwd )(.*)$/s.exec(text) ?? [];
  const translated = phrase(said);
  if (translated === undefined) return phrase(text) ?? text;
  return `${subject === "WARNING: " ? "警告" : subject.replace(/:? $/, "")}：${translated}`;
}

function clause(text: string): string {
  const [, risk, said = "", rule] = /^(?:\[([A-Z_]+)\] )?(.*?)(?: \(rule (\S+)\))?$/s.exec(text) ?? [];
  return `${risk ? `[${named("risk", risk)}] ` : ""}${statement(said)}${rule ? `（规则 ${rule}）` : ""}`;
}

/** One of the server's own sentences in the page's language. Never for the agent's words or a host's. */
export function fromServer(text: string): string {
  return language.value === "en" ? text : text.split("; ").map(clause).join("；");
}
