import assert from "node:assert/strict";
import { button, openTab, sees, succeeded, terminalShows } from "./support/page.js";
import { ASKING, browserTest } from "./support/scene.js";

browserTest("language and theme follow the browser until they are chosen", {}, async (scene) => {
  const page = await scene.open(await scene.viewLink(), { locale: "zh-CN", colorScheme: "dark" });
  await sees(page, "等待智能体操作");
  assert.equal(await page.locator("html").getAttribute("data-theme"), "dark");
  await button(page, "EN").click();
  await button(page, "Use the light theme").click();
  await page.reload();
  await sees(page, "Waiting for the agent");
  assert.equal(await page.locator("html").getAttribute("data-theme"), "light");
});

browserTest(
  "every tab fits a 600 px panel, and Tab leads past the terminal to Approve",
  { config: ASKING },
  async (scene) => {
    succeeded(await scene.agent.call("assets"));
    succeeded(await scene.agent.call("topology", { targets: ["edge-01", "web-01", "web-02"] }));
    succeeded(await scene.agent.call("job_start", { target: "web-01", command: "tail -f shop/app.log" }));
    await scene.agent.call("run", { target: "web-01", command: `touch ${"long-name-".repeat(20)}` });
    const page = await scene.open(await scene.operatorLink(), { viewport: { width: 600, height: 900 } });
    await terminalShows(page, "web-01");

    await button(page, "Approve once").click({ trial: true });
    await button(page, "Auto-scroll").focus();
    for (let presses = 0; presses < 5; presses++) await page.keyboard.press("Tab");
    assert.equal(await page.locator(":focus").innerText(), "Approve once");

    const loaded = {
      Assets: "web-01",
      Topology: "edge-01",
      Jobs: "checkout",
      Audit: "touch",
      Stats: "By risk",
      Sessions: "JobActor",
      Settings: "Host keys",
    };
    for (const [tab, text] of Object.entries(loaded)) {
      await openTab(page, tab);
      await sees(page.getByRole("main"), text);
      const tooWide = await page
        .locator("html, .top, .tabs, .view, .card, .approval")
        .evaluateAll((parts) =>
          parts.filter((part) => part.scrollWidth > part.clientWidth).map((part) => part.className),
        );
      assert.deepEqual(tooWide, [], tab);
    }
  },
);
