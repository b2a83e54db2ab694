import assert from "node:assert/strict";
import { basename } from "node:path";
import { button, confirm, openTab, region, sees, succeeded } from "./support/page.js";
import { browserTest } from "./support/scene.js";

browserTest("a conversation has a name, and Interrupt stops only what it has listed", {}, async (scene) => {
  await scene.agent.stop();
  const agent = await scene.startAgent("anonymous");
  const start = async (target) => succeeded(await agent.call("job_start", { target, command: "tail -f shop/app.log" }));
  const state = async ({ jobId }) => (await agent.call("job_read", { jobId })).state;
  const listed = await start("web-01");
  const page = await scene.open(await scene.viewLink(agent));
  await openTab(page, "Sessions");
  const label = `browser-tests · ${basename(scene.home)}`;
  for (const name of ["Conversations", "Supervision tree"]) await sees(region(page, name), label);
  await page.locator("option", { hasText: label }).waitFor({ state: "attached" });
  assert.doesNotMatch(await page.locator("body").innerText(), new RegExp(`anonymous|Instance ${agent.pid}`));

  const dialog = page.getByRole("dialog");
  await button(page, "Interrupt…").dblclick();
  await sees(dialog, "web-01 tail -f shop/app.log");
  assert.equal(await state(listed), "RUNNING");
  const later = await start("web-02");
  await confirm(page, "Stop");
  await sees(page, "Stopped 1 request.");
  assert.deepEqual([await state(listed), await state(later)], ["STOPPED", "RUNNING"]);

  await button(page, "Interrupt…").click();
  await sees(dialog, "web-02");
  await agent.call("job_stop", { jobId: later.jobId });
  await start("web-03");
  await sees(dialog, "All that was listed has ended");
  assert.ok(await button(dialog, "Stop").isDisabled());
});
