import assert from "node:assert/strict";
import { readdir, readFile } from "node:fs/promises";
import { test } from "node:test";

const RULES = new URL("../../crates/policy/rules/", import.meta.url);
const HEADING = /^\s*(?:program|verb|form|when) .*? = (\S+?)(?: \S+)?: (.*)/gm;

test("every command rule that can ask for approval has its reason in Chinese, and no other has", async () => {
  const reasons = new Set();
  for (const name of (await readdir(RULES)).filter((file) => file.endsWith(".rules"))) {
    const text = (await readFile(new URL(name, RULES), "utf8")).replaceAll("\\\n", " ");
    for (const [, risk, reason] of text.matchAll(HEADING)) if (risk !== "read") reasons.add(reason.trim());
  }
  const chinese = JSON.parse(await readFile(new URL("../src/i18n/server/rules.zh.json", import.meta.url), "utf8"));
  const missing = [...reasons].filter((reason) => !/\p{Script=Han}/u.test(chinese[reason] ?? ""));
  const unused = Object.keys(chinese).filter((reason) => !reasons.has(reason));
  assert.deepEqual({ missing, unused }, { missing: [], unused: [] }, "update src/i18n/server/rules.zh.json");
});
