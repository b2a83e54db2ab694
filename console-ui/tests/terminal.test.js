import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { change, EDIT, ended, fleetIn, WEB } from "./support/changes.js";
import { block, button, openTab, sees, succeeded, terminal, terminalShows } from "./support/page.js";
import { browserTest, UNGUARDED } from "./support/scene.js";

const unguarded = (more) => ({ config: { ...UNGUARDED, replyWithin: 0, toolsets: ["jumpserver", "fleet"], ...more } });
const CLIPBOARD = { permissions: ["clipboard-read", "clipboard-write"] };

const toast = (page, text) => sees(page.locator(".toasts"), text);
const line = (scope, text) => scope.getByText(text, { exact: true }).waitFor();
const fold = (scope, name) => scope.getByRole("group", { name, exact: true });
const isOpen = (details) => details.evaluate((element) => element.open);
const follows = (page, pressed) => page.getByRole("button", { name: "Auto-scroll", pressed }).waitFor();

async function atEnd(page) {
  const screen = await terminal(page).elementHandle();
  await page.waitForFunction((one) => one.scrollHeight - one.scrollTop - one.clientHeight < 2, screen);
}

/** The words and the shape of a request's status, once it says `words`. */
async function look(request, words) {
  const badge = request.locator("> header .badge", { hasText: words });
  return { words: await badge.innerText(), shape: await badge.locator("path").getAttribute("d") };
}

async function copied(page, control) {
  await page.evaluate(() => navigator.clipboard.writeText(""));
  await control.click();
  let text = "";
  while (!text) text = await page.evaluate(() => navigator.clipboard.readText());
  return text;
}

async function downloaded(page, control) {
  const [download] = await Promise.all([page.waitForEvent("download"), control.click()]);
  return readFile(await download.path(), "utf8");
}

async function centre(control) {
  const { x, y, width, height } = await control.boundingBox();
  return [x + width / 2, y + height / 2];
}

browserTest(
  "every ending looks different, and every request says what it is",
  unguarded({ deniedTargets: ["pay-01"] }),
  async (scene) => {
    const { agent } = scene;
    const page = await scene.open(await scene.viewLink(), { viewport: { width: 1280, height: 2400 } });
    await sees(page, "Waiting for the agent");
    const run = (command, more) => agent.call("run", { target: "web-01", command, ...more });

    const following = run("tail -f shop/app.log", { timeout: 300 });
    await sees(block(page, "tail -f shop/app.log"), "pool exhausted");
    assert.doesNotMatch(await terminal(page).innerText(), /s3cr3t-demo|PS1/);
    await button(page, "Interrupt").click();
    assert.equal((await following).commandStatus, "INTERRUPTED");
    await toast(page, "Interrupted “tail -f shop/app.log” on web-01.");
    await agent.fleet("run", { hosts: ["web-01"], command: "echo fine", reason: "see that it answers" });
    await run("test -e missing");
    await run("sleep 60", { timeout: 1 });
    await run("hostname", { target: "pay-01" });
    await run("uptime", { target: "old-01" });

    const looks = [
      await look(block(page, "echo fine"), "Exit 0"),
      await look(block(page, "test -e missing"), "Exit 1"),
      await look(block(page, "sleep 60"), "Timed out"),
      await look(block(page, "tail -f shop/app.log"), "Interrupted"),
      await look(block(page, "hostname"), "Blocked"),
      await look(block(page, "uptime"), "Unreachable"),
    ];
    assert.equal(new Set(looks.map(({ shape }) => shape)).size, looks.length);
    assert.match(await block(page, "uptime").locator(".cause").innerText(), /old-01|connect|reach/i);
    await sees(block(page, "tail -f shop/app.log"), "Stopped in the console");
    assert.match(
      await block(page, "echo fine").innerText(),
      /\d\d:\d\d:\d\d \w+@web-01 \$ echo fine\s+Exit 0\s+\d+ m?s\s+# see that it answers/,
    );

    await agent.call("inspect", { targets: ["web-02", "old-01"], profile: "basic" });
    const survey = terminal(page).getByRole("article").filter({ hasText: "Survey" });
    await look(survey, /Failed|Unreachable/);
    assert.match(await fold(survey, "old-01").locator(".cause").innerText(), /old-01|connect|reach/i);
    assert.equal(await isOpen(fold(survey, "web-02")), false);
    await fold(survey, "web-02").locator("summary").click();
    assert.equal(await isOpen(fold(survey, "Probes")), false);
    await fold(survey, "Probes").locator("summary").click();
    await sees(fold(survey, "Probes"), "Exit 0");

    const tasks = [{ target: "web-03", commands: ["touch scrap", "rm scrap", "ls missing"] }];
    await agent.call("batch", { tasks, confirm: true });
    const batch = terminal(page).getByRole("article").filter({ hasText: "$ rm scrap" });
    await sees(batch, "No such file");
    assert.equal(await batch.locator(".kind").innerText(), "Batch");

    succeeded(await agent.call("job_start", { target: "web-02", command: "seq -f row-%g 12; ls missing" }));
    await look(block(page, "seq -f row-%g 12; ls missing"), "Exit 2");
    await openTab(page, "Jobs");
    await page.locator(".job .badge.danger", { hasText: "Failed · Exit 2" }).waitFor();
    assert.equal(await page.locator(".job .good").count(), 0);
    await button(page, "All output").click();
    await line(terminal(page), "row-1");
  },
);

browserTest(
  "a change shows its diff, its hosts and its approver, and a denial its author",
  fleetIn("AUTO"),
  async (scene) => {
    const page = await scene.open(await scene.operatorLink("--name", "Mei"));
    await scene.agent.call("run", { target: "web-01", command: "touch made" });
    await look(block(page, "touch made"), "Waiting");
    await button(page, "Deny").click();
    await look(block(page, "touch made"), "Denied");
    await sees(block(page, "touch made"), "Denied by Mei");

    const changing = change(scene.agent, [EDIT]);
    await button(page, "Approve once").click();
    succeeded(await ended(scene.agent, await changing));
    const made = terminal(page).getByRole("article").filter({ hasText: "the port clashes with the proxy" });
    await sees(made, "Approved by Mei");
    await made.locator(".added", { hasText: "+listen = 9090" }).first().waitFor();
    for (const host of WEB) await sees(fold(made, host), "applied");
    assert.equal(await made.locator(".kind").innerText(), "Change");
  },
);

browserTest("Interrupt stops what it is beside, and nothing else", unguarded(), async (scene) => {
  const { agent } = scene;
  const page = await scene.open(await scene.viewLink());
  const start = async (command) => succeeded(await agent.call("job_start", { target: "web-01", command }));
  const stateOf = async (job) => (await agent.call("job_read", { jobId: job.jobId })).state;
  const interruptOf = (command) => button(block(page, command), "Interrupt");
  const stops = [];
  page.on("request", (request) => request.method() === "POST" && stops.push(request.postDataJSON()));

  const [log, conf] = ["tail -f shop/app.log", "tail -f shop/app.conf"];
  const [kept, stopped] = [await start(log), await start(conf)];
  await sees(block(page, log), "pool exhausted");
  await sees(block(page, conf), "pool_size = 20");
  await sees(block(page, log), kept.jobId);
  assert.doesNotMatch(await block(page, conf).innerText(), /pool exhausted/);
  await interruptOf(conf).dblclick();
  await toast(page, `Interrupted “${conf}” on web-01.`);
  assert.deepEqual([await stateOf(kept), await stateOf(stopped), stops.length], ["RUNNING", "STOPPED", 1]);

  const both = agent.fleet("run", { hosts: ["web-02", "web-03"], command: "tail -f shop/app.conf", timeout: 300 });
  const on = (host) => fold(page, `${host} tail -f shop/app.conf`);
  await sees(on("web-02"), "pool_size");
  await sees(on("web-03"), "pool_size");
  await button(on("web-02"), "Interrupt this").press("Enter");
  await toast(page, `Interrupted “${conf}” on web-02.`);
  await on("web-02").waitFor({ state: "detached" });
  await button(on("web-03"), "Interrupt this").press("Enter");
  await toast(page, `Interrupted “${conf}” on web-03.`);
  await both;

  // The click is held on its way until the command has ended.
  succeeded(await agent.call("run", { target: "web-01", command: "seq 50" }));
  const late = await start("sleep 601");
  await page.route(
    "**/api/running/stop?*",
    (route) => agent.call("job_stop", { jobId: late.jobId }).then(() => route.continue()),
    { times: 1 },
  );
  await interruptOf("sleep 601").press("Enter");
  await toast(page, "“sleep 601” on web-01 had already ended. Nothing was stopped.");

  // The page's clock stands still, so however slow the machine, the next job takes the place within a moment.
  await terminal(page).press("End");
  await follows(page, true);
  const first = await start("sleep 602");
  await sees(block(page, "sleep 602"), first.jobId);
  await atEnd(page);
  await page.clock.setFixedTime(Date.now());
  const place = await centre(interruptOf("sleep 602"));
  await agent.call("job_stop", { jobId: first.jobId });
  const second = await start("sleep 603");
  await page.waitForFunction(
    ([x, y]) =>
      document.elementFromPoint(x, y).closest("button.stopping")?.closest("article").ariaLabel === "sleep 603",
    place,
  );
  await page.mouse.click(...place);
  await toast(page, "Another command's button was here a moment ago");
  assert.equal(await stateOf(second), "RUNNING");
  await page.clock.setFixedTime(Date.now() + 5000);
  await page.mouse.click(...place);
  await toast(page, "Interrupted “sleep 603” on web-01.");

  assert.equal(await stateOf(kept), "RUNNING");
  await openTab(page, "Jobs");
  const card = page.getByRole("article", { name: kept.jobId });
  await button(card, "Stop").click();
  await sees(card, "Stopped");
  assert.equal(await stateOf(kept), "STOPPED");
});

browserTest(
  "long output and older requests are paged, and the end is followed",
  unguarded({ terminalScrollback: 300 }),
  async (scene) => {
    const run = async (command) => succeeded(await scene.agent.call("run", { target: "web-01", command }));
    for (let n = 1; n <= 52; n++) await run(`echo early-${n}`);
    const page = await scene.open(await scene.viewLink(), CLIPBOARD);
    await line(terminal(page), "early-52");

    await terminal(page).hover();
    await page.mouse.wheel(0, -400);
    await follows(page, false);
    await run("seq -f n-%g 6000");
    const long = block(page, "seq -f n-%g 6000");
    await long.waitFor();
    await follows(page, false);
    await button(page, "↑ 2 earlier requests").click();
    await block(page, "echo early-1").waitFor();
    await follows(page, false);
    await terminal(page).evaluate((screen) => screen.scrollTo(0, screen.scrollHeight));
    await follows(page, true);
    await run("echo newest");
    await line(terminal(page), "newest");
    await atEnd(page);

    await button(long, "↑ 5,980 earlier lines").click();
    await button(long, "↑ 5,780 earlier lines").click();
    await button(long, "↓ 120 later lines").waitFor();
    assert.equal(await long.locator(".lines > div").count(), 300);
    await long.getByLabel("Go to line").fill("1");
    await page.keyboard.press("Enter");
    await button(long, "↓ 5,980 later lines").click();
    await line(long, "n-220");
    const all = Array.from({ length: 6000 }, (_, index) => `n-${index + 1}`).join("\n");
    assert.equal((await copied(page, button(long, "Copy the output"))).trimEnd(), all);
    assert.equal((await downloaded(page, button(long, "Download the output"))).trimEnd(), all);

    const command = "seq -f job-%g 500; sleep 600";
    succeeded(await scene.agent.call("job_start", { target: "web-01", command }));
    await page.getByRole("list", { name: "Running now" }).getByRole("button").click();
    await button(block(page, command), "↑ 480 earlier lines").click();
    await button(block(page, command), "↑ 200 earlier lines").click();
    await line(block(page, command), "job-1");
    await block(page, command).getByRole("button", { name: "later characters" }).click();
    await line(block(page, command), "job-500");
  },
);

browserTest(
  "a line from 100,000 lines ago is found after a restart, copied and replayed",
  unguarded(),
  async (scene) => {
    const run = async (agent, target, command) => succeeded(await agent.call("run", { target, command, timeout: 300 }));
    const flood = `seq -f 'line-%g ${"x".repeat(36)}' 100100`;
    const page = await scene.open(await scene.viewLink(), CLIPBOARD);
    await run(scene.agent, "web-02", flood);
    await terminalShows(page, "line-100100");
    await page.reload();
    await sees(block(page, flood), "line-100100");
    await sees(block(page, flood), "@web-02");
    await button(page, "↑ 100,080 earlier lines").waitFor();
    scene.requestsMayFail = true;
    await scene.agent.stop();

    const today = await scene.startAgent("anonymous");
    await run(today, "web-01", "echo LINE-77 X again");
    await terminalShows(page, "LINE-77 X again");
    await page.getByRole("searchbox").fill("line-77 x");
    await sees(page, "2 requests match · 2 lines of output");
    await page.getByRole("switch", { name: "Only this conversation" }).check();
    await sees(page, "1 request matches · 1 line of output");
    await page.getByRole("switch", { name: "Only this conversation" }).uncheck();
    await page.getByRole("link", { name: "77: line-77 x" }).click();
    const hit = block(page, flood).locator("[aria-current]");
    assert.equal(await hit.locator("mark").textContent(), "line-77 x");
    assert.equal(await copied(page, button(hit, "Copy line")), `line-77 ${"x".repeat(36)}`);

    const picker = page.getByRole("combobox", { name: "Conversation" });
    assert.doesNotMatch(await picker.innerText(), /anonymous/);
    const earlier = picker.getByRole("option", {
      name: /^browser-tests · castellan-\w+ · chat · [\d: -]+ · 1 request$/,
    });
    await picker.selectOption(await earlier.getAttribute("value"));
    await terminal(page).filter({ hasText: "line-100100", hasNotText: "again" }).waitFor();
    await button(page, "Replay").click();
    await page.getByRole("slider").press("End");
    await sees(page.locator(".xterm-rows"), "line-100100");
    await sees(page, "The last 5,000 lines are held");
  },
);

browserTest("a replay pauses, seeks, changes speed and skips idle time", unguarded(), async (scene) => {
  const command = "echo one | rev; sleep 3; echo two | rev";
  succeeded(await scene.agent.call("run", { target: "web-01", command }));
  const page = await scene.open(await scene.viewLink());
  await sees(block(page, command), "owt");
  const shows = (filter) => page.locator(".xterm-rows").filter(filter).waitFor();
  const slider = page.getByRole("slider");
  const position = async () => Number(await slider.inputValue());
  await page.getByRole("link", { name: "Replay this request" }).click();
  await slider.press("End");
  await shows({ hasText: "owt" });
  await button(page, "Play").waitFor();
  const length = await position();
  assert.ok(length >= 3);
  await slider.press("Home");
  await shows({ hasNotText: "owt" });
  assert.equal(await position(), 0);

  // At this speed, only a skip can get through the three idle seconds before the test's patience ends.
  const speed = page.getByLabel("Speed");
  await speed.fill("0.001");
  await slider.fill((length - 2.5).toFixed(3));
  await shows({ hasText: "eno", hasNotText: "owt" });
  await button(page, "Play").click();
  await page.waitForFunction((least) => document.querySelector("[type=range]").value > least, length - 1.5);
  await button(page, "Pause").click();

  await page.getByRole("switch", { name: "Skip idle time" }).uncheck();
  await slider.fill("1");
  await button(page, "Play").click();
  await page.waitForFunction(() => document.querySelector("[type=range]").value > 1.0002);
  assert.ok((await position()) < 1.2);
  await speed.fill("250");
  await shows({ hasText: "owt" });

  const [header, ...events] = (await downloaded(page, button(page, "Download as asciicast"))).trim().split("\n");
  assert.equal(JSON.parse(header).version, 2);
  assert.match(events.map((event) => JSON.parse(event)[2]).join(""), /eno.*owt/s);
});
