import assert from "node:assert/strict";
import { approval, button, confirm, openTab, region, sees, succeeded } from "./support/page.js";
import { ASKING, browserTest } from "./support/scene.js";

const asking = { config: ASKING };
const MARKUP = "<img src=x onerror=alert(1)>";
/** No rule knows this program. */
const UNKNOWN = "dircolors -b";

const run = (scene, command, target = "web-01") => scene.agent.call("run", { target, command });
const dialog = (page) => page.getByRole("dialog");
const comment = (scope) => scope.getByLabel("Comment for the agent (optional)");
const count = (page) => page.getByRole("banner").getByRole("link", { name: /^\d+ grants?$/ });

async function ask(scene, command, target) {
  const answer = await run(scene, command, target);
  assert.equal(answer.code, "COMMAND_APPROVAL_REQUIRED");
  return answer.approvalId;
}

async function grant(page) {
  await button(page, "Approve for…").click();
  await confirm(page, "Approve for 15 min");
}

browserTest("a granted command runs without asking until it is revoked", asking, async (scene) => {
  const page = await scene.open(await scene.operatorLink("--name", "Mei Lin"));
  const { cwd } = succeeded(await run(scene, "pwd"));
  await ask(scene, "touch again");
  assert.equal(await button(page, "This only reads…").count(), 0);
  await comment(page).fill("during the incident");
  await button(page, "Approve for…").click();
  await dialog(page).getByRole("combobox").selectOption("1 h");
  await dialog(page).getByLabel("Further hosts").fill("pay-*, 10.9.0.0/16,");
  const terms = ["For 1 h, exactly this command", "touch again", "ops", cwd, "web-01", "pay-*", "Mei Lin"];
  for (const text of terms) await sees(dialog(page), text);
  await confirm(page, "Approve for 1 h");
  await page.locator("main:focus").waitFor();
  for (let runs = 0; runs < 3; runs++) succeeded(await run(scene, "touch again"));

  await count(page).click();
  const listed = ["touch again", "web-01", "pay-*", "10.9.0.0/16", "ops", cwd, "Mei Lin", "during the incident"];
  for (const text of [...listed, /^5\d min \d+ s left$/]) await sees(region(page, "Grants"), text);
  await button(page, "Revoke").click();
  await region(page, "Grants").waitFor({ state: "detached" });
  await count(page).waitFor({ state: "detached" });
  await ask(scene, "touch again");

  await openTab(page, "Audit");
  await sees(page.getByRole("row", { name: "revoke" }), "OK");
  await page
    .getByRole("row", { name: /touch again.*Exit 0.*Mei Lin/ })
    .first()
    .click();
  for (const text of ["Mei Lin · under a grant", /^grt_\w+$/, "during the incident"])
    await sees(page.getByRole("article"), text);
});

browserTest("further hosts widen a grant, and a bad one leaves the request waiting", asking, async (scene) => {
  scene.requestsMayFail = true;
  const page = await scene.open(await scene.operatorLink());
  // Each of the lab's hosts has a home of its own.
  succeeded(await run(scene, "cd /"));
  await ask(scene, "touch -c absent");
  await button(page, "Approve for…").click();
  await dialog(page).getByLabel("Further hosts").fill("10.0.1.0/99");
  await button(page, "Approve for 15 min").click();
  await sees(dialog(page).getByRole("alert"), "nothing was approved");
  await dialog(page).getByLabel("Further hosts").fill("web-*");
  await confirm(page, "Approve for 15 min");

  succeeded(await run(scene, "cd /", "web-02"));
  succeeded(await run(scene, "touch -c absent", "web-02"));
  succeeded(await run(scene, "cd /", "pay-01"));
  await ask(scene, "touch -c absent", "pay-01");
});

browserTest("a grant's dialog wakes late, and goes with its request", asking, async (scene) => {
  const page = await scene.open(await scene.operatorLink());
  const first = await ask(scene, "touch first");
  await page.evaluate(() => {
    window.disabledAtFirst = new Promise((resolve) => {
      new MutationObserver(() => {
        const confirming = document.querySelector(".lasting .primary");
        if (confirming) resolve(confirming.disabled);
      }).observe(document.body, { childList: true, subtree: true });
    });
  });
  await button(page, "Approve for…").click();
  assert.equal(await page.evaluate(() => window.disabledAtFirst), true);
  await ask(scene, "touch second");
  await scene.cli("deny", first);
  await dialog(page).waitFor({ state: "detached" });
  await sees(approval(page), "Another request is waiting");
});

browserTest("a dangerous command can only be approved once", asking, async (scene) => {
  const page = await scene.open(await scene.operatorLink());
  await ask(scene, "mkfs.ext4 /dev/no-such-disk");
  await sees(approval(page), "Dangerous");
  assert.deepEqual(await approval(page).getByRole("button").allInnerTexts(), ["Deny", "Approve once"]);
  await button(page, "Deny").click();
});

browserTest("a grant that has run out leaves the page by itself", asking, async (scene) => {
  const page = await scene.open(await scene.operatorLink());
  await page.clock.install();
  await ask(scene, "touch brief");
  await grant(page);
  await count(page).click();
  await sees(region(page, "Grants"), "touch brief");
  await page.clock.fastForward("15:00");
  await region(page, "Grants").waitFor({ state: "detached" });
  await count(page).waitFor({ state: "detached" });
});

browserTest("a command that only reads is kept as a rule, for every host", asking, async (scene) => {
  const page = await scene.open(await scene.operatorLink());
  await ask(scene, UNKNOWN);
  await button(page, "This only reads…").click();
  await sees(dialog(page), "on every host, as any user, in every directory and in every mode");
  const rule = await dialog(page).locator("pre").last().innerText();
  assert.match(rule, /"dircolors".*"-b"/);
  await confirm(page, "Approve and keep the rule");
  succeeded(await run(scene, UNKNOWN, "pay-01"));

  await openTab(page, "Sessions");
  await sees(region(page, "Kept rules"), rule);
  assert.equal(await count(page).count(), 0);
  await button(page, "Revoke").click();
  await confirm(page, "Revoke");
  await region(page, "Kept rules").waitFor({ state: "detached" });
  await ask(scene, UNKNOWN, "pay-01");
});

browserTest("a comment reaches the agent, and the audit has the link's name", asking, async (scene) => {
  const page = await scene.open(await scene.operatorLink("--name", "林梅"));
  await ask(scene, "touch noted");
  await sees(approval(page), "Recorded under the name 林梅");
  await comment(page).fill("then check the pool");
  await button(page, "Approve once").click();
  await approval(page).waitFor({ state: "detached" });
  assert.match(JSON.stringify(succeeded(await run(scene, "touch noted"))), /then check the pool/);
  await ask(scene, "touch noted");
  await openTab(page, "Audit");
  await sees(page.getByRole("row", { name: "Approved by 林梅" }), "then check the pool");
});

browserTest("a view link sees grants and rules, and can neither give nor revoke one", asking, async (scene) => {
  const operator = await scene.open(await scene.operatorLink());
  await ask(scene, "touch granted");
  await grant(operator);
  await ask(scene, UNKNOWN);
  await button(operator, "This only reads…").click();
  await confirm(operator, "Approve and keep the rule");
  const waiting = await ask(scene, "dircolors -c");

  const link = await scene.viewLink();
  const page = await scene.open(link);
  await count(page).click();
  await sees(region(page, "Kept rules"), UNKNOWN);
  await sees(approval(page), "dircolors -c");
  for (const name of ["Revoke", "Approve for…", "This only reads…"]) assert.equal(await button(page, name).count(), 0);

  const headers = { "X-Console-Token": new URL(link).searchParams.get("token") };
  const post = async (route, data) =>
    (await page.request.post(`${scene.address}api/${route}`, { headers, data })).json();
  const id = await region(page, "Grants").getByText(/^grt_/).innerText();
  assert.equal((await post("grants/revoke", { id })).error, "OPERATOR_REQUIRED");
  assert.equal((await post("approvals/approve", { id: waiting, forSeconds: 60 })).error, "OPERATOR_REQUIRED");
});

browserTest("with the Sessions tab hidden, the count leads to Settings", asking, async (scene) => {
  const page = await scene.open(await scene.operatorLink());
  await openTab(page, "Settings");
  await region(page, "Tabs").getByLabel("Sessions").click();
  await page.getByRole("link", { name: "Sessions" }).waitFor({ state: "detached" });
  await openTab(page, "Jobs");
  await ask(scene, "touch hidden");
  await grant(page);
  await count(page).click();
  await sees(region(page, "Grants"), "touch hidden");
});

browserTest("markup in a name, a comment and a command stays text, and fits a phone", asking, async (scene) => {
  const link = await scene.operatorLink("--name", "<b>Al</b>");
  const page = await scene.open(link, { viewport: { width: 390, height: 844 } });
  const showsAsText = async (scope) => {
    for (const text of [MARKUP, "<b>Al</b>"]) await sees(scope, text);
    assert.equal(await page.locator("b, i:text('why'), img[src=x]").count(), 0);
    const tooWide = await page
      .locator("html, .top, .approval, .dialog, .grants .card")
      .evaluateAll((parts) =>
        parts.filter((part) => part.scrollWidth > part.clientWidth).map((part) => part.className),
      );
    assert.deepEqual(tooWide, []);
  };
  await ask(scene, `touch '${MARKUP}'`);
  await comment(page).fill("<i>why</i>");
  await button(page, "Approve for…").click();
  await showsAsText(dialog(page));
  await confirm(page, "Approve for 15 min");
  await ask(scene, `dircolors '${MARKUP}'`);
  await button(page, "This only reads…").click();
  await showsAsText(dialog(page));
  await confirm(page, "Approve and keep the rule");

  await count(page).click();
  await sees(region(page, "Grants"), "<i>why</i>");
  await showsAsText(region(page, "Grants"));
  await showsAsText(region(page, "Kept rules"));
  await page.setViewportSize({ width: 1280, height: 800 });
  await openTab(page, "Audit");
  await sees(page.getByRole("main"), "<i>why</i>");
  await showsAsText(page.getByRole("main"));
});
