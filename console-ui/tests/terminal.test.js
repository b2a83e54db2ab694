import assert from "node:assert/strict";
import { button, openTab, sees, succeeded, terminal, terminalShows } from "./support/page.js";
import { browserTest, UNGUARDED } from "./support/scene.js";

const unguarded = { config: { ...UNGUARDED, replyWithin: 0 } };
const shell = (page, name) => page.getByRole("list", { name: "Shells" }).getByRole("button", { name });

browserTest(
  "output arrives while the command runs, without polling, and Interrupt ends it",
  unguarded,
  async (scene) => {
    const page = await scene.open(await scene.viewLink());
    await sees(page, "Waiting for the agent");
    const requests = [];
    page.on("request", (request) => requests.push(new URL(request.url()).pathname));

    const running = scene.agent.call("run", { target: "web-01", command: "tail -f shop/app.log", timeout: 300 });
    await terminalShows(page, "pool exhausted");
    const text = await terminal(page).innerText();
    assert.match(text, /Entered\sweb-01/);
    assert.doesNotMatch(text, /s3cr3t-demo|PS1/);

    await button(page, "Interrupt").click();
    assert.equal((await running).commandStatus, "INTERRUPTED");
    await sees(page, "Interrupted.");
    assert.deepEqual(
      requests.filter((path) => path.startsWith("/api/")),
      ["/api/interrupt"],
    );
  },
);

browserTest("the terminal says how the last command ended, also if it was refused", {}, async (scene) => {
  const page = await scene.open(await scene.viewLink());
  await sees(page, "Waiting for the agent");
  const last = page.getByRole("group", { name: "Last command" });
  await scene.agent.call("run", { target: "web-01", command: "test -e missing" });
  await sees(last, "Exit 1");
  await scene.agent.call("run", { target: "web-01", command: "touch made" });
  await sees(last, "web-01 $ touch made");
  await sees(last, "Blocked");
});

browserTest("a job has its own shell, and Interrupt there stops that job alone", unguarded, async (scene) => {
  const page = await scene.open(await scene.viewLink());
  const first = succeeded(await scene.agent.call("job_start", { target: "web-01", command: "tail -f shop/app.log" }));
  const second = succeeded(await scene.agent.call("job_start", { target: "web-02", command: "tail -f shop/app.conf" }));
  const stateOf = async (job) => (await scene.agent.call("job_read", { jobId: job.jobId })).state;

  await shell(page, "Job on web-02").click();
  await terminalShows(page, "pool_size = 2");
  await terminal(page).filter({ hasNotText: "checkout" }).waitFor();
  await button(page, "Interrupt").click();
  await sees(page, `${second.jobId}: Stopped`);
  assert.deepEqual([await stateOf(first), await stateOf(second)], ["RUNNING", "STOPPED"]);

  await openTab(page, "Jobs");
  const card = page.getByRole("article", { name: first.jobId });
  await sees(card, "pool exhausted");
  await button(card, "Stop").click();
  await sees(card, "Stopped");
  assert.equal(await stateOf(first), "STOPPED");
});

browserTest("each host of a survey has a shell", {}, async (scene) => {
  const page = await scene.open(await scene.viewLink());
  succeeded(await scene.agent.call("compare", { targets: ["web-01", "web-02"], command: "cat shop/app.conf" }));
  await shell(page, "Survey of 2 hosts").click();
  await shell(page, /^web-02$/).click();
  await terminal(page).filter({ hasText: "web-02 $ cat shop/app.conf", hasNotText: "web-01" }).waitFor();
});

browserTest("auto-scroll can be paused and resumed, and Clear outlasts a change of tab", unguarded, async (scene) => {
  const page = await scene.open(await scene.viewLink());
  const run = async (command) => succeeded(await scene.agent.call("run", { target: "web-01", command }));
  await run("seq -f first-%g 300");
  await terminalShows(page, "first-300");

  await page.getByRole("textbox", { name: "Terminal" }).press("Home");
  await page.getByRole("button", { name: "Auto-scroll", pressed: false }).waitFor();
  await run("seq -f second-%g 300");
  await terminalShows(page, "Entered web-01");
  await button(page, "Auto-scroll").click();
  await terminalShows(page, "second-300");

  await page.locator(".screen").hover();
  await page.mouse.wheel(0, -400);
  await page.getByRole("button", { name: "Auto-scroll", pressed: false }).waitFor();

  await button(page, "Clear").click();
  await openTab(page, "Jobs");
  await run("seq -f third-%g 2");
  await openTab(page, "Terminal");
  await terminalShows(page, "third-2");
  assert.doesNotMatch(await terminal(page).innerText(), /second/);
});

browserTest("the page keeps up with more output than it can hold", unguarded, async (scene) => {
  const page = await scene.open(await scene.viewLink());
  succeeded(await scene.agent.call("run", { target: "web-01", command: "seq -f line-%012g 400000", timeout: 300 }));
  await terminalShows(page, "line-000000400000");
  await page.reload();
  await terminalShows(page, "line-000000400000");
});
