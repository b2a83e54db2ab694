import assert from "node:assert/strict";
import { approval, button, sees, succeeded, terminal, terminalShows } from "./support/page.js";
import { ASKING, browserTest, UNGUARDED } from "./support/scene.js";

const say = async (agent, target, words) => succeeded(await agent.call("run", { target, command: `echo ${words}` }));

browserTest("the bare address asks for a link, and works once one has been opened", {}, async (scene) => {
  await say(scene.agent, "web-01", "bookmarked");
  const page = await scene.open(scene.address);
  await sees(page.getByRole("dialog"), "Open the console with a link");

  await page.goto(await scene.viewLink());
  await terminalShows(page, "bookmarked");
  assert.doesNotMatch(page.url(), /token/);

  const later = await page.context().newPage();
  await page.close();
  await later.goto(scene.address);
  await terminalShows(later, "bookmarked");
});

browserTest("rotating the token locks the page until a new link is opened", {}, async (scene) => {
  scene.requestsMayFail = true;
  const page = await scene.open(await scene.viewLink());
  await sees(page, "Waiting for the agent");
  succeeded(await scene.agent.call("console_rotate_token"));
  await sees(page.getByRole("dialog"), "This link no longer works");

  await page.goto(await scene.viewLink());
  await say(scene.agent, "web-01", "renewed");
  await terminalShows(page, "renewed");
});

browserTest("an expired link says so", { config: { auditViewer: { tokenTtlMinutes: 0.05 } } }, async (scene) => {
  scene.requestsMayFail = true;
  const page = await scene.open(await scene.viewLink());
  await sees(page.getByRole("dialog"), "This link has expired");
});

browserTest("the page reports a dead server, and recovers when another starts", {}, async (scene) => {
  scene.requestsMayFail = true;
  const page = await scene.open(await scene.viewLink());
  await say(scene.agent, "web-01", "before-restart");
  await terminalShows(page, "before-restart");

  await scene.agent.stop();
  await sees(page.getByRole("dialog"), "Castellan is not answering");
  const successor = await scene.startAgent();
  await say(successor, "web-02", "after-restart");
  await terminalShows(page, "after-restart");
  await sees(page, /browser-tests · \S+ \(started .*\) has ended\. This is browser-tests/);
  assert.equal(await page.getByRole("dialog").count(), 0);
  assert.doesNotMatch(await terminal(page).innerText(), /before-restart/);
});

browserTest(
  "the picker switches instance, and Interrupt acts on the one shown",
  { config: UNGUARDED },
  async (scene) => {
    scene.requestsMayFail = true;
    const [owner, follower] = [scene.agent, await scene.startAgent("second")];
    const kept = succeeded(await owner.call("job_start", { target: "web-01", command: "tail -f shop/app.log" }));
    const stopped = succeeded(await follower.call("job_start", { target: "web-02", command: "tail -f shop/app.conf" }));
    const page = await scene.open(await scene.viewLink(owner));
    await terminalShows(page, "pool exhausted");

    await page.getByRole("combobox", { name: "Instance" }).selectOption(String(follower.pid));
    await terminal(page).filter({ hasText: "pool_size", hasNotText: "pool exhausted" }).waitFor();
    await button(page, "Interrupt").press("Enter");
    await sees(page, "Interrupted “tail -f shop/app.conf” on web-02.");
    assert.equal((await follower.call("job_read", { jobId: stopped.jobId })).state, "STOPPED");
    assert.equal((await owner.call("job_read", { jobId: kept.jobId })).state, "RUNNING");

    await owner.stop();
    await say(follower, "web-03", "taken-over");
    // Each command's output is loaded by itself, so the newer can be there before the older.
    const withBoth = terminal(page).filter({ hasText: "taken-over" }).filter({ hasText: "pool_size" });
    assert.equal((await withBoth.innerText()).match(/pool_size/g).length, 1, "reconnecting repeats nothing");
  },
);

browserTest("a request in another instance is pointed out", { config: ASKING }, async (scene) => {
  const page = await scene.open(await scene.operatorLink());
  const follower = await scene.startAgent("second");
  const touch = () => follower.call("run", { target: "web-02", command: "touch elsewhere" });
  assert.equal((await touch()).code, "COMMAND_APPROVAL_REQUIRED");
  await page.locator(`option[value="${follower.pid}"]`, { hasText: "Approval needed" }).waitFor({ state: "attached" });
  const names = (await page.locator(".instances option").allTextContents()).map((text) => text.split(" · ")[1]);
  assert.equal(new Set(names).size, 2, "two clients in one folder can be told apart");
  assert.equal(await page.title(), "(1) Approval needed · Castellan");
  await button(page, "Approval waiting elsewhere").click();
  await button(page, "Approve once").click();
  await approval(page).waitFor({ state: "detached" });
  succeeded(await touch());
});
