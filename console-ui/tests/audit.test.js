import assert from "node:assert/strict";
import { mkdir, readdir, readFile, rm, truncate, writeFile } from "node:fs/promises";
import { join } from "node:path";
import {
  addressed,
  breakdown,
  exported,
  field,
  followEveryFigure,
  matchCount,
  parseCsv,
  row,
  totals,
} from "./support/audit.js";
import { change, EDIT, ended, fleetIn, ports } from "./support/changes.js";
import { approval, button, confirm, openTab, region, sees, succeeded } from "./support/page.js";
import { browserTest } from "./support/scene.js";

const PHONE = { width: 390, height: 800 };
const run = (scene, command, target = "web-01") => scene.agent.call("run", { target, command });
const logOf = (scene) => join(scene.dataDirectory, "audit.jsonl");

async function enter(page, name, text) {
  await field(page, name).fill(text);
  await field(page, name).press("Enter");
}

/**
 * An earlier release's log: one record an hour for five days from 1 March 00:30 in Shanghai, on web-1 in even hours
 * and on web-10 in odd ones. Every third is a write.
 */
async function writeOldLog(scene) {
  const records = Array.from({ length: 120 }, (_, hour) => ({
    timestamp: new Date(Date.parse("2026-03-01T00:30:00+08:00") + hour * 3_600_000).toISOString(),
    operation: "run",
    gateway: "bastion",
    target: hour % 2 ? "web-10" : "web-1",
    hostname: null,
    command: hour % 3 ? `grep "foo bar" hour-${hour}.log` : `touch hour-${hour}.log`,
    actor: "AGENT",
    risk: hour % 3 ? "READ" : "MODIFY",
    approvalRequired: false,
    approvalResult: "none",
    sequence: hour + 1,
    permissionMode: "FULL_ACCESS",
    result: "ok",
    exitCode: 0,
    durationMs: 0,
  }));
  await mkdir(scene.dataDirectory, { recursive: true });
  await writeFile(logOf(scene), records.map((record) => `${JSON.stringify(record)}\n`).join(""));
}

browserTest(
  "filters combine, live in the address, and serve both tabs",
  { config: { timeZone: "Asia/Shanghai" } },
  async (scene) => {
    await writeOldLog(scene);
    const page = await scene.open(await scene.viewLink());
    await page.clock.setFixedTime("2026-03-03T12:00:00+08:00");
    await openTab(page, "Audit");
    assert.equal(await matchCount(page), 120);
    assert.ok(await button(page, "Archive").isDisabled());

    // A host is matched whole. Its second page and an opened entry outlive a reload, another tab and Back.
    await field(page, "Hosts").fill("web-1");
    await sees(page, "60 entries match");
    await button(page, "Next page").click();
    await row(page, "hour-0.log").click();
    const isAsLeft = async () => {
      await sees(page, "Page 2 of 2");
      await sees(region(page, "Entries").getByRole("article"), "2026-03-01 00:30:00");
      assert.equal(await field(page, "Hosts").inputValue(), "web-1");
    };
    await isAsLeft();
    const { entry } = addressed(page);
    await page.reload();
    await isAsLeft();
    await openTab(page, "Settings");
    await openTab(page, "Audit");
    await isAsLeft();
    await button(page, "Changes only").click();
    await sees(page, "20 entries match");
    assert.deepEqual(addressed(page), { hosts: "web-1", changesOnly: "true" });
    await page.goBack();
    await isAsLeft();

    // The night is hours 42 to 56, in which web-1 was written to at 42, 48 and 54.
    await button(page, "Changes only").click();
    await field(page, "Time").selectOption("Last night");
    await field(page, "Kind").selectOption("Command");
    await sees(page, "3 entries match");
    const night = { since: "2026-03-02 18:00", until: "2026-03-03 09:00" };
    assert.deepEqual(addressed(page), { hosts: "web-1", changesOnly: "true", kind: "command", ...night });
    assert.deepEqual(
      (await exported(page, "Report")).match(/(?<=hour\\?-)\d+/g).filter((hour, at, all) => all.indexOf(hour) === at),
      ["42", "48", "54"],
    );
    await openTab(page, "Stats");
    assert.deepEqual(await totals(page), { Requests: 3, Changes: 3, Failed: 0, Refused: 0, Hosts: 1 });
    assert.equal(await region(page, "By hour").getByRole("link").count(), 3);
    await followEveryFigure(page, "By hour");
    await region(page, "By risk").getByRole("link").first().click();
    await button(page, "Remove the filter Risk: Modify").click();
    assert.equal(addressed(page).risk, undefined);
    await field(page, "Kind").selectOption("Job");
    await sees(page, "0 entries match");

    // A day's column leads to no more of that day than the time in force holds.
    await page.goto(`${scene.address}#stats?since=2026-03-01+20:00&until=2026-03-05+06:00`);
    assert.equal((await totals(page)).Requests, 82);
    assert.equal(await region(page, "By day").getByRole("link").count(), 5);
    await followEveryFigure(page, "By day");

    await button(page, "Clear filters").click();
    await openTab(page, "Audit");
    await enter(page, "Text", 'grep "foo bar"');
    await sees(page, "80 entries match");
    await enter(page, "Text", "2026-03-01");
    await sees(page, "24 entries match");

    scene.requestsMayFail = true;
    await enter(page, "From", "teatime");
    await sees(region(page, "Entries"), "teatime");
    assert.equal(await page.getByRole("row").count(), 0);
    await openTab(page, "Stats");
    await sees(region(page, "Figures"), "teatime");

    await page.goto(`${scene.address}#audit?${new URLSearchParams({ entry })}`);
    await sees(region(page, "The opened entry, which is not on this page"), "touch hour-0.log");
  },
);

browserTest("a change shows its approver, hosts and diff, and can be undone", fleetIn("AUTO"), async (scene) => {
  const { agent } = scene;
  const page = await scene.open(await scene.operatorLink("--name", "Mei"), { viewport: PHONE });
  await openTab(page, "Audit");
  const call = change(agent, [EDIT]);
  await approval(page).getByLabel("Comment for the agent").fill("agreed on the call");
  await button(page, "Approve once").click();
  const { changeId } = succeeded(await ended(agent, await call));

  const summary = row(page, /the port clashes.*OK.*Approved by Mei/);
  await summary.getByRole("button").press("Enter");
  const entry = page.getByRole("article");
  for (const text of [
    "the port clashes with the proxy",
    "Mei · in the console",
    "agreed on the call",
    "browser-tests",
    changeId,
  ])
    await sees(entry, text);
  for (const text of ["10.0.1.2", "applied"]) await sees(entry.getByRole("listitem", { name: "web-02" }), text);
  await region(entry, "Diff").scrollIntoViewIfNeeded();
  await sees(region(entry, "Diff").locator(".added"), "+listen = 9090");
  assert.ok((await summary.locator(".asked").boundingBox()).width > 300);
  const isTooWide = (parts) => parts.some((part) => part.scrollWidth > part.clientWidth);
  assert.equal(await page.locator("html, .view, .card").evaluateAll(isTooWide), false);
  const inTerminal = await entry.getByRole("link", { name: "Show in the Terminal" }).getAttribute("href");
  assert.match(inTerminal, /^#terminal\?conversation=[^&]+&entry=/);
  assert.equal(new URLSearchParams(inTerminal).get("entry"), addressed(page).entry);
  const [line] = parseCsv(await exported(page, "CSV"));
  assert.deepEqual([line.approver, line.account], ["Mei", "ops"]);

  const viewer = await scene.open(`${await scene.viewLink()}${new URL(page.url()).hash}`);
  assert.equal(await button(viewer, "Undo").isDisabled(), true);
  await button(entry, "Undo").click();
  await confirm(page, "Undo");
  await button(page, "Approve once").click();
  await sees(entry, "The undo has ended.");
  await button(entry, "Undo").waitFor({ state: "detached" });
  assert.deepEqual(await ports(agent), [8080, 8080, 8080]);

  succeeded(await agent.fleet("run", { hosts: "web-01", command: "seq 70000 71000" }));
  await enter(page, "Text", "7050");
  const hits = row(page, "seq 70000").getByRole("list", { name: "Matching lines of output" });
  await sees(hits, "and 5 more lines");
  await button(hits, "web-01:503 70502").click();
  await sees(entry.locator("[aria-current]"), "70502");
});

browserTest("each request counts once, a person's acts show, and damage is marked", {}, async (scene) => {
  const page = await scene.open(await scene.operatorLink("--name", "Mei"));
  await openTab(page, "Stats");
  await sees(page, "Nothing to count yet");
  for (const command of ["echo first", "echo second", "echo third", "echo fourth"])
    succeeded(await run(scene, command));
  await run(scene, "ls missing", "10.0.1.1");
  await page.getByRole("link", { name: "Requests 5", exact: true }).waitFor();
  assert.deepEqual(await totals(page), { Requests: 5, Changes: 0, Failed: 1, Refused: 0, Hosts: 1 });
  assert.deepEqual(await breakdown(page, "By host"), { "web-01": 5 });

  await openTab(page, "Audit");
  await sees(page, "5 outputs kept");
  assert.equal((await run(scene, "touch refused")).code, "COMMAND_BLOCKED");
  await button(page, "Refused").click();
  await sees(page, "1 entry matches");
  await sees(row(page, "touch refused"), "Blocked");
  await button(page, "Failed").click();
  await button(page, "Refused").click();
  await row(page, "ls missing").click();
  await sees(page.getByRole("article"), "No such file");
  await button(page, "Clear filters").click();

  succeeded(await scene.agent.call("job_start", { target: "web-01", command: "tail -f shop/app.log" }));
  await openTab(page, "Jobs");
  await button(page, "Stop").click();
  await openTab(page, "Audit");
  await row(page, /tail -f.*Job.*Interrupted/).click();
  await sees(page.getByRole("article"), "Stopped byMei");
  await page.getByRole("article").getByRole("link", { name: "browser-tests" }).click();
  await page.getByRole("button", { name: /^Remove the filter Conversation: browser-tests/ }).click();

  const files = await readdir(scene.dataDirectory, { recursive: true });
  const outputs = join(
    scene.dataDirectory,
    files.find((name) => name.endsWith(".out")),
  );
  await writeFile(outputs, (await readFile(outputs)).reverse());
  await button(page, "Check again").click();
  await sees(page, "Chain broken");
  await row(page, "echo second").click();
  await sees(page.getByRole("article"), "The output was altered");

  const lines = (await readFile(logOf(scene), "utf8")).split("\n");
  const damaged = lines
    .filter((line) => !line.includes("echo third"))
    .map((line) => line.replaceAll("echo first", "echo forged"))
    .map((line) => (line.includes("touch refused") ? line.slice(0, 60) : line));
  await writeFile(logOf(scene), damaged.join("\n"));
  await page.reload();
  await sees(page, "Chain broken");
  await sees(row(page, "echo forged"), "Edited");
  await sees(row(page, "echo fourth"), "Chain breaks");
  await sees(row(page, "Unreadable"), "Torn");
  assert.equal(await page.locator("tr.damaged").count(), 3);

  await button(page, "Archive").click();
  await confirm(page, "Archive");
  await sees(row(page, "archive"), "OK");
  await sees(row(page, "echo second"), "Exit 0");

  await openTab(page, "Settings");
  await button(page, "Add").click();
  const account = {
    Name: "Staging",
    Host: "127.0.0.1",
    Port: String(scene.lab.port),
    "User name": "night-shift",
    Password: "not-the-password",
  };
  for (const [label, value] of Object.entries(account)) await page.getByLabel(label, { exact: true }).fill(value);
  await confirm(page, "Save");
  await button(page.getByRole("listitem").filter({ hasText: "Staging" }), "Use").click();
  await confirm(page, "Use");
  assert.equal((await scene.agent.call("connect")).ok, false);
  await openTab(page, "Audit");
  await sees(row(page, /connect.*Failed/), "Failed");
  await row(page, "switch-account").click();
  for (const text of ["night-shift", "127.0.0.1"]) await sees(page.getByRole("article"), text);
});

browserTest(
  "the Audit and Stats say what is not being recorded",
  { config: { recording: { enabled: false } } },
  async (scene) => {
    const page = await scene.open(await scene.viewLink());
    await openTab(page, "Audit");
    await sees(page, "The keeping of output is off");
    await sees(page, "No chain to check yet");

    // A sparse file, larger than the server reads.
    const archive = join(scene.dataDirectory, "audit.2026-03-02T08-01-00-000Z.jsonl");
    await writeFile(archive, "");
    await truncate(archive, 9 * 2 ** 30);
    await openTab(page, "Stats");
    await sees(page, "1 file of the audit is left out");
    await rm(archive);

    scene.requestsMayFail = true;
    await scene.agent.stop();
    await scene.configure({ enableAudit: false });
    await scene.startAgent();
    await sees(page, "nothing new is recorded");
    await openTab(page, "Audit");
    await sees(page, "nothing new is recorded");
  },
);
