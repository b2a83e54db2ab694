import assert from "node:assert/strict";
import { readFile, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { openTab, sees, succeeded } from "./support/page.js";
import { browserTest } from "./support/scene.js";

const row = (page, name) => page.getByRole("row", { name });
const targets = ["edge-01", "web-01", "web-02", "old-01"];

browserTest("an open list follows what happens to its hosts", {}, async (scene) => {
  succeeded(await scene.agent.call("assets"));
  const page = await scene.open(await scene.viewLink());
  await openTab(page, "Assets");
  await sees(row(page, "web-01"), "Idle");
  succeeded(await scene.agent.call("run", { target: "web-01", command: "pwd" }));
  await sees(row(page, "web-01"), "Active");
  assert.equal((await scene.agent.call("run", { target: "old-01", command: "pwd" })).code, "ASSET_UNREACHABLE");
  await sees(row(page, "old-01"), "Unreachable");
  assert.equal(await row(page, "old-01").locator(".good").count(), 0);
  await scene.agent.call("topology", { targets });
  await sees(row(page, "edge-01"), "reverse-proxy");

  await page.getByRole("combobox", { name: "Status" }).selectOption("unreachable");
  await row(page, "web-01").waitFor({ state: "detached" });
  assert.equal(await page.locator("tbody tr").count(), 1);
});

browserTest("the list and the map are for a person, and outlast a restart with the same login", {}, async (scene) => {
  scene.requestsMayFail = true;
  succeeded(await scene.agent.call("assets"));
  await scene.agent.call("topology", { targets, depth: 2 });
  const page = await scene.open(await scene.viewLink());
  const restart = async (changes) => {
    await scene.agent.stop();
    await scene.configure(changes);
    scene.agent = await scene.startAgent();
    await page.goto(await scene.viewLink());
    await openTab(page, "Assets");
  };
  await restart({});
  await sees(page, /Saved \d+ minutes? ago/);
  await sees(row(page, "edge-01"), "10.0.0.1");
  await openTab(page, "Topology");
  await sees(page, /Saved \d+ minutes? ago/);
  await sees(page, "4 hosts · 3 links");
  const detail = page.getByRole("complementary");
  await page.getByRole("button", { name: "web-01" }).click();
  await sees(detail, "2 links");
  assert.equal(await detail.getByText("Same upstream").count(), 1);
  await page.getByRole("button", { name: "old-01" }).click();
  await sees(detail, "the bastion cannot reach old-01");
  assert.doesNotMatch(await page.locator("main").innerText(), /STOP|tell the user|retryAfterMs|next:/);

  const files = ["last-assets.json", "last-topology.json"].map((name) => join(scene.dataDirectory, name));
  for (const file of files) assert.equal((await stat(file)).mode & 0o777, 0o600);

  // As if old-01 had answered the survey, and died since.
  const kept = JSON.parse(await readFile(files[1], "utf8"));
  Object.assign(kept.logins[0].seen.nodes.at(-1), { reachable: true, error: null });
  await writeFile(files[1], JSON.stringify(kept));
  await page.reload();
  const dead = page.getByRole("button", { name: "old-01" });
  await dead.locator(".good").waitFor();
  await scene.agent.call("run", { target: "old-01", command: "pwd" });
  await sees(dead, "unreachable");

  await restart({ username: "another" });
  await sees(page, "No assets yet");
  await openTab(page, "Topology");
  await sees(page, "No map yet");

  // What the file says of a host decides nothing.
  await writeFile(files[0], (await readFile(files[0], "utf8")).replace("web-02", "ghost"));
  await writeFile(files[1], "{ torn");
  await restart({});
  await row(page, "ghost").waitFor();
  assert.equal((await scene.agent.call("run", { target: "ghost", command: "pwd" })).code, "ASSET_NOT_FOUND");
  succeeded(await scene.agent.call("assets"));
  await row(page, "web-02").waitFor();
  assert.equal(await page.getByText(/Saved .* ago/).count(), 0);
  await openTab(page, "Topology");
  await sees(page, /last-topology\.json cannot be used/);
  await sees(page, "No map yet");
});
