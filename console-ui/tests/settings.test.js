import assert from "node:assert/strict";
import { button, confirm, openTab, region, sees, succeeded } from "./support/page.js";
import { browserTest } from "./support/scene.js";

browserTest(
  "settings name their sources, and tabs can be hidden",
  { config: { auditViewer: { tabs: { stats: false } } } },
  async (scene) => {
    succeeded(await scene.agent.call("connect"));
    const page = await scene.open(await scene.operatorLink());
    await openTab(page, "Settings");
    await sees(region(page, "Connection").getByRole("row", { name: /^password/ }), "Environment");
    await sees(region(page, "Connection").getByRole("row", { name: /^host/ }), "Config file");
    await sees(region(page, "Host keys"), "SHA256:");
    assert.ok(!(await page.content()).includes(scene.lab.password));
    assert.ok(await page.getByRole("switch", { name: "Stats" }).isDisabled());

    await page.getByRole("switch", { name: "Terminal" }).click();
    await page.getByRole("link", { name: "Terminal" }).waitFor({ state: "detached" });
    await page.goto(`${scene.address}#terminal`);
    await page.getByRole("heading", { level: 1, name: "Assets" }).waitFor();
  },
);

async function addAccount(scene, page, name, password) {
  await button(page, "Add").click();
  const { port, username } = scene.lab;
  const fields = { Name: name, Host: "127.0.0.1", Port: String(port), "User name": username, Password: password };
  for (const [label, value] of Object.entries(fields)) await page.getByLabel(label, { exact: true }).fill(value);
  await confirm(page, "Save");
  return region(page, "Bastion accounts").getByRole("listitem").filter({ hasText: name });
}

browserTest("an account can be saved, used and removed, and each says what work it ends", {}, async (scene) => {
  const page = await scene.open(await scene.operatorLink());
  await openTab(page, "Settings");
  const account = await addAccount(scene, page, "Staging", scene.lab.password);
  await sees(account, "password saved");
  const dialog = page.getByRole("dialog");
  const follow = async (target) =>
    succeeded(await scene.agent.call("job_start", { target, command: "tail -f shop/app.log" }));

  await follow("web-01");
  await button(account, "Use").click();
  await sees(dialog, "web-01 tail -f shop/app.log");
  await confirm(page, "Use");
  await sees(account, "In use");
  await sees(region(page, "Connection").getByRole("row", { name: /^password/ }), "Saved account");

  const { jobId } = await follow("web-02");
  await button(account, "Edit").click();
  await page.getByLabel("Password", { exact: true }).fill("another");
  await sees(dialog, "web-02 tail -f shop/app.log");
  await page.getByLabel("Password", { exact: true }).fill("");
  await dialog.getByText("This stops").waitFor({ state: "detached" });
  await confirm(page, "Save");
  assert.equal((await scene.agent.call("job_read", { jobId })).state, "RUNNING");

  await button(account, "Remove").click();
  await sees(dialog, "It is in use: every session, job");
  await sees(dialog, "web-02 tail -f shop/app.log");
  await confirm(page, "Remove");
  await account.waitFor({ state: "detached" });
});

browserTest("an ordinary word is masked only once it is the password in use", {}, async (scene) => {
  scene.requestsMayFail = true;
  const page = await scene.open(await scene.operatorLink());
  await openTab(page, "Settings");
  const weak = await addAccount(scene, page, "Weak", "storefront");
  await addAccount(scene, page, "Strong", "x7-Qm2-unused");
  const echo = async () => {
    const command = "echo storefront x7-Qm2-unused";
    return succeeded(await scene.agent.call("run", { target: "web-01", command })).output.trim();
  };
  assert.equal(await echo(), "storefront ******");
  await scene.agent.stop();
  scene.agent = await scene.startAgent();
  assert.equal(await echo(), "storefront ******");

  await page.reload();
  await button(weak, "Use").click();
  assert.equal(await page.getByText("ordinary word").count(), 0);
  await confirm(page, "Use");
  await sees(page, "The password in use is short, a number or an ordinary word");
  const viewer = await scene.open(await scene.viewLink());
  await openTab(viewer, "Settings");
  await sees(viewer, "In use");
  assert.equal(await viewer.getByText("ordinary word").count(), 0);

  await button(weak, "Remove").click();
  await confirm(page, "Remove");
  assert.equal(await echo(), "****** ******");
});

browserTest("an account keeps its API secret while the address stays, and never shows it", {}, async (scene) => {
  const page = await scene.open(await scene.operatorLink());
  await openTab(page, "Settings");
  const account = await addAccount(scene, page, "By API", "");
  const field = (label) => page.getByLabel(label, { exact: true });

  await button(account, "Edit").click();
  await field("API address").fill("http://127.0.0.1:9/ui/#/workbench");
  await field("Key secret or token").fill("x7-Qm2-api-token");
  await confirm(page, "Save");
  await sees(account, "by the API at http://127.0.0.1:9");
  assert.ok(!(await page.content()).includes("x7-Qm2-api-token"));

  await button(account, "Edit").click();
  const isRequired = () => field("Key secret or token").evaluate((input) => input.required);
  assert.equal(await isRequired(), false);
  await field("API address").fill("http://127.0.0.1:19");
  assert.equal(await isRequired(), true);
  await field("API address").fill("");
  await confirm(page, "Save");
  await sees(account, "no password");
});
