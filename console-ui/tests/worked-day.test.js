// One day's work, and every way of asking about it. What is expected is worked out from the list in `DAY` alone.
import assert from "node:assert/strict";
import { userInfo } from "node:os";
import { breakdown, exported, followEveryFigure, matchCount, parseCsv, parseJsonl, totals } from "./support/audit.js";
import { change, EDIT, ended, fleetIn, WEB } from "./support/changes.js";
import { approval, button, confirm, openTab, sees, succeeded } from "./support/page.js";
import { browserTest } from "./support/scene.js";

const AT_THE_TERMINAL = userInfo().username;

/** In order: words in the entry's row, its status, its hosts, and who answered. */
const DAY = {
  read: ["cat ~/shop/app.conf", "ok", ["web-01"]],
  readByAddress: ["uptime", "ok", ["web-01"]],
  readOfThree: ["uname -n", "ok", WEB],
  readOfTenth: ["pwd", "ok", ["web-10"]],
  failure: ["ls ~/missing", "failed", ["web-02"]],
  timeout: ["tail -f ~/shop/app.log", "timeout", ["web-03"]],
  approvedByAddress: ["touch ~/flushed", "ok", ["web-01"], AT_THE_TERMINAL],
  denial: ["rm ~/shop/app.log", "denied", ["web-02"], AT_THE_TERMINAL],
  archive: ["archive", "ok", []],
  job: ["wc -l ~/shop/app.log", "ok", ["web-01"]],
  // The server restarts here. The change fails on web-02, so that it never reaches web-03.
  rollback: ["the port clashes", "rolled_back", WEB, "Mei"],
  approvedUnknown: ["dircolors -b", "ok", ["web-01"], "Mei"],
  quotedRead: ['grep -c "listen = 8080"', "ok", ["web-02"]],
};
const ALL = Object.keys(DAY);
const ON_WEB_01 = ["read", "readByAddress", "readOfThree", "approvedByAddress", "job", "rollback", "approvedUnknown"];
const CHANGES = ["approvedByAddress", "rollback", "approvedUnknown"];

/** A filter, what matches it, and how many of those are requests, changes, failed and refused. */
const questions = (restart) => [
  [{}, ALL, [13, 3, 3, 1]],
  [{ hosts: "web-01" }, ON_WEB_01, [7, 3, 1, 0]],
  [{ hosts: "10.0.1.1" }, ON_WEB_01, [7, 3, 1, 0]],
  [{ hosts: "web-1" }, [], [0, 0, 0, 0]],
  [{ hosts: "web-01", changesOnly: true }, CHANGES, [3, 3, 1, 0]],
  [{ hosts: "web-01", changesOnly: true, until: restart }, ["approvedByAddress"], [1, 1, 0, 0]],
  [{ hosts: "web-03", changesOnly: true }, [], [0, 0, 0, 0]],
  [{ failedOnly: true }, ["failure", "timeout", "rollback"], [3, 1, 3, 0]],
  [{ hosts: "web-02,web-10", failedOnly: true }, ["failure", "rollback"], [2, 1, 2, 0]],
  [{ refusedOnly: true }, ["denial"], [1, 0, 0, 1]],
  [{ since: restart }, ["rollback", "approvedUnknown", "quotedRead"], [3, 2, 1, 0]],
  [{ text: 'grep -c "listen = 8080"' }, ["quotedRead"], [1, 0, 0, 0]],
  [{ text: "no such file" }, ["failure"], [1, 0, 1, 0]],
];

async function workTheDay(scene, page) {
  let { agent } = scene;
  const start = (hosts, command, more) => agent.fleet("run", { hosts, command, ...more });
  const run = async (...args) => ended(agent, await start(...args));
  const answerInTerminal = async (answer, waiting) => {
    await scene.cli(answer, waiting.approvalId);
    return ended(agent, waiting);
  };
  // With the console open, a call waits for its answer.
  const approveInConsole = async (call) => {
    await button(approval(page), "Approve once").click();
    await approval(page).waitFor({ state: "detached" });
    return ended(agent, await call);
  };
  const link = await scene.operatorLink("--name", "Mei");

  succeeded(await run(["web-01"], "cat ~/shop/app.conf"));
  succeeded(await run(["10.0.1.1"], "uptime"));
  succeeded(await run(WEB, "uname -n"));
  succeeded(await run(["web-10"], "pwd"));
  await run(["web-02"], "ls ~/missing");
  await run(["web-03"], "tail -f ~/shop/app.log", { timeout: 1 });
  succeeded(await answerInTerminal("approve", await start(["10.0.1.1"], "touch ~/flushed")));
  await answerInTerminal("deny", await start(["web-02"], "rm ~/shop/app.log"));

  await page.goto(link);
  await openTab(page, "Audit");
  await button(page, "Archive").click();
  await confirm(page, "Archive");
  await sees(page, /Archived \d+ records/);
  let job = await start(["web-01"], "wc -l ~/shop/app.log", { background: true });
  while (job.state === "RUNNING") job = await agent.fleet("job_read", { jobId: job.jobId, wait: 5 });

  scene.requestsMayFail = true;
  await agent.stop();
  const restart = new Date().toISOString();
  agent = await scene.startAgent();
  await approveInConsole(change(agent, [EDIT, { run: "test $(uname -n) != web-02", undo: "true" }]));
  succeeded(await approveInConsole(start(["web-01"], "dircolors -b")));
  succeeded(await run(["web-02"], 'grep -c "listen = 8080" ~/shop/app.conf'));
  return { agent, restart };
}

const flags = (filter) =>
  Object.entries(filter).flatMap(([name, value]) =>
    value === true ? [`--${name.replace("Only", "")}`] : [`--${name}`, value],
  );
const byTime = (entries) => entries.toSorted((a, b) => a.startedAt.localeCompare(b.startedAt));
const essentials = ({ status, hosts, approval }) => [status, hosts.map((host) => host.name).sort(), approval?.person];

browserTest(
  "the tool, the command line, the Audit, the Stats and both exports agree on a worked day",
  { ...fleetIn("AUTO"), webHosts: 10 },
  async (scene) => {
    const page = await scene.open("about:blank");
    const { agent, restart } = await workTheDay(scene, page);

    for (const [filter, names, [Requests, Changes, Failed, Refused]] of questions(restart)) {
      const asked = JSON.stringify(filter);
      const expected = names.map((name) => DAY[name]);
      const tool = await agent.fleet("history", { ...filter, hosts: filter.hosts?.split(","), limit: 50 });
      assert.equal(tool.total, Requests, asked);
      const ids = byTime(tool.entries).map((entry) => entry.id);
      const agrees = (entries, source) => {
        const wanted = expected.map(([, status, hosts, person]) => [status, hosts, person]);
        assert.deepEqual(entries.map(essentials), wanted, `${source}: ${asked}`);
        assert.deepEqual(
          entries.map((entry) => entry.id),
          ids,
          `${source}: ${asked}`,
        );
      };
      agrees(byTime(tool.entries), "the tool");
      const printed = await scene.cli("history", "--format", "jsonl", "--limit", "50", ...flags(filter));
      agrees(byTime(parseJsonl(printed)), "the command line");

      await page.goto(`${scene.address}#stats?${new URLSearchParams(filter)}`);
      const { Hosts, ...figures } = await totals(page);
      assert.deepEqual(figures, { Requests, Changes, Failed, Refused }, asked);
      if (!filter.hosts) assert.equal(Hosts, new Set(expected.flatMap(([, , hosts]) => hosts)).size, asked);

      await openTab(page, "Audit");
      assert.equal(await matchCount(page), Requests, asked);
      const rows = (await page.locator("tr.summary").allInnerTexts()).toReversed();
      assert.equal(rows.length, Requests, asked);
      expected.forEach(([words, , hosts, person = ""], index) => {
        for (const text of [words, person, ...hosts]) assert.ok(rows[index].includes(text), `${text}: ${rows[index]}`);
      });

      agrees(parseJsonl(await exported(page, "JSONL")), "JSONL");
      assert.deepEqual(
        parseCsv(await exported(page, "CSV")).map((row) => [
          row.id,
          row.status,
          row.hosts.match(/web-\d+/g)?.sort() ?? [],
          row.approver,
        ]),
        expected.map(([, status, hosts, person = ""], index) => [ids[index], status, hosts, person]),
        asked,
      );
    }

    await page.goto(`${scene.address}#stats`);
    await totals(page);
    assert.deepEqual(await breakdown(page, "By host"), { "web-01": 7, "web-02": 5, "web-03": 3, "web-10": 1 });
    assert.deepEqual(await breakdown(page, "By status"), {
      OK: 9,
      Failed: 1,
      "Timed out": 1,
      "Rolled back": 1,
      Denied: 1,
    });
    assert.deepEqual(await breakdown(page, "By kind"), { Command: 9, Batch: 1, Job: 1, Change: 1, Control: 1 });
    assert.deepEqual(await breakdown(page, "By approver"), { Mei: 2, [AT_THE_TERMINAL]: 2 });
    assert.ok((await followEveryFigure(page)) > 30);
    // The change did not touch web-03, which a host's figure must know as its link does.
    await button(page, "Changes only").click();
    await page.getByRole("link", { name: "Requests 3", exact: true }).waitFor();
    await followEveryFigure(page, "By host");
    await openTab(page, "Audit");
    await sees(page, "Chain intact");
  },
);
