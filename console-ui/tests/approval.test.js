import assert from "node:assert/strict";
import { basename } from "node:path";
import { approval, button, openTab, sees, succeeded } from "./support/page.js";
import { ASKING, browserTest } from "./support/scene.js";

const asking = { config: ASKING };
const withFleet = { config: { ...ASKING, toolsets: ["jumpserver", "fleet"] } };
const run = (scene, command) => scene.agent.call("run", { target: "web-01", command });
const exists = async (scene, file) => (await run(scene, `ls ${file}`)).exitCode === 0;

async function ask(scene, command) {
  assert.equal((await run(scene, command)).code, "COMMAND_APPROVAL_REQUIRED");
}

browserTest("a request shows on every tab, and runs once it is approved", asking, async (scene) => {
  const page = await scene.open(await scene.operatorLink());
  const { cwd } = succeeded(await run(scene, "pwd"));
  await ask(scene, "touch approved");
  for (const text of ["web-01", "ops", cwd, "touch approved", "Modify", "Reason"]) await sees(approval(page), text);
  for (const tab of ["Assets", "Topology", "Jobs", "Audit", "Stats", "Sessions", "Settings"]) {
    await openTab(page, tab);
    assert.ok(await button(approval(page), "Approve once").isVisible(), tab);
  }
  assert.equal(await exists(scene, "approved"), false);

  await button(page, "Approve once").click();
  await approval(page).waitFor({ state: "detached" });
  succeeded(await run(scene, "touch approved"));
  assert.equal(await exists(scene, "approved"), true);
});

browserTest("a denied command does not run, and the agent is told why", asking, async (scene) => {
  const page = await scene.open(await scene.operatorLink());
  await ask(scene, "touch denied");
  await page.getByLabel("Comment for the agent (optional)").fill("not during the sale");
  await button(page, "Deny").click();
  await approval(page).waitFor({ state: "detached" });
  assert.equal(await page.evaluate(() => document.activeElement.tagName), "MAIN");
  const denied = await run(scene, "touch denied");
  assert.equal(denied.ok, false);
  assert.match(denied.message, /not during the sale/);
  assert.equal(await exists(scene, "denied"), false);
});

browserTest("no request takes the place of the one under the pointer", asking, async (scene) => {
  const page = await scene.open(await scene.operatorLink());
  await ask(scene, "touch first");
  await button(page, "Approve once").click({ trial: true });
  const before = await button(page, "Approve once").boundingBox();
  await ask(scene, "touch second");
  await sees(approval(page), "1 of 2");
  await sees(approval(page), "touch first");
  assert.deepEqual(await button(page, "Approve once").boundingBox(), before);

  const clickThere = () => page.mouse.click(before.x + before.width / 2, before.y + before.height / 2);
  await clickThere();
  await sees(approval(page), "Another request is waiting");
  await clickThere();
  await button(page, "Review").click();
  await sees(approval(page), "touch second");
  succeeded(await run(scene, "touch first"));
  await ask(scene, "touch second");
});

browserTest("a request cannot be answered in the moment it appears", asking, async (scene) => {
  const page = await scene.open(await scene.operatorLink());
  await sees(page, "Waiting for the agent");
  await page.evaluate(() => {
    window.disabledAtFirst = new Promise((resolve) => {
      new MutationObserver(() => {
        const buttons = [...document.querySelectorAll(".approval-foot button")];
        if (buttons.length > 0) resolve(buttons.map((one) => one.disabled));
      }).observe(document.body, { childList: true, subtree: true });
    });
  });
  await ask(scene, "touch sudden");
  assert.deepEqual(await page.evaluate(() => window.disabledAtFirst), [true, true, true]);
});

browserTest("a view link explains how to approve, and the operator link upgrades the page", asking, async (scene) => {
  const page = await scene.open(await scene.viewLink());
  await ask(scene, "touch later");
  await sees(approval(page), /castellan .*console/);
  assert.equal(await button(page, "Approve once").count(), 0);

  const other = await page.context().newPage();
  await other.goto(await scene.operatorLink());
  await button(page, "Approve once").click();
  await approval(page).waitFor({ state: "detached" });
  succeeded(await run(scene, "touch later"));
});

browserTest(
  "a request is a few keys away, shows all of a long command, and speaks Chinese",
  withFleet,
  async (scene) => {
    const page = await scene.open(await scene.operatorLink());
    await page.getByRole("navigation").waitFor();
    const focused = () => page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.innerText);
    const press = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    await ask(scene, "touch keyboard");
    await page.locator("button:enabled", { hasText: "Approve once" }).waitFor();
    await sees(approval(page), `browser-tests · ${basename(scene.home)} · chat`);
    assert.equal(await page.evaluate(() => document.activeElement.tagName), "BODY");
    await press("Tab", "Enter", "Enter", "Space");
    assert.equal(await focused(), "Deny or approve");
    await ask(scene, "touch keyboard");
    await page.getByRole("link", { name: "Assets" }).focus();
    await press("Alt+a", "Tab", "Tab");
    assert.equal(await focused(), "Approve once");
    await press("Enter");
    await approval(page).waitFor({ state: "detached" });
    succeeded(await run(scene, "touch keyboard"));

    const files = Array.from({ length: 150 }, (_, index) => `a-file-with-a-long-name-${index}`);
    const command = `touch ${files.join(" ")}; systemctl stop sshd; frobnicate`;
    const args = { hosts: ["web-01"], command, reason: "writes a file" };
    const asked = scene.agent.fleet("run", args);
    await sees(approval(page), "Scroll to read all of it");
    const code = approval(page).locator("pre");
    assert.equal(await code.innerText(), command);
    assert.ok(await code.evaluate((box) => box.scrollHeight <= box.clientHeight && box.scrollWidth <= box.clientWidth));
    const [text, answer] = [await code.boundingBox(), await button(page, "Approve once").boundingBox()];
    assert.ok(answer.y > text.y + text.height);

    await button(page, "中文").click();
    await sees(page, "systemctl stop：停止维持主机可访问的服务（规则 dangerous.pattern）");
    await sees(page, "touch：创建或修改文件");
    await sees(page, "没有规则涵盖 frobnicate");
    await sees(page, '智能体给出的理由： "writes a file"');
    await button(page, "拒绝").click();
    assert.equal((await asked).ok, false);
  },
);

browserTest("a hidden page keeps reconnecting, and its title tells of the next request", asking, async (scene) => {
  scene.requestsMayFail = true;
  const page = await scene.open(await scene.operatorLink());
  await page.getByRole("navigation").waitFor();
  await page.clock.install();
  await page.evaluate(() => {
    Object.defineProperty(document, "hidden", { value: true });
    document.dispatchEvent(new Event("visibilitychange"));
  });
  let attempts = 0;
  page.on("requestfailed", (request) => (attempts += Number(request.url().includes("/api/access"))));
  await scene.agent.stop();
  // The pause between attempts is at its longest from the fifth on.
  while (attempts < 8) await page.clock.runFor(1000);

  scene.agent = await scene.startAgent();
  await ask(scene, "touch unseen");
  while ((await page.title()) !== "(1) Approval needed · Castellan") await page.clock.runFor(1000);
});
