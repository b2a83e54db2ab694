// Not a test: `node tests/screenshots.js DIR` plays a small incident and saves a picture of every tab in each look.
import { join } from "node:path";
import { withAgents } from "./support/agents.js";
import { change, EDIT, ended, fleetIn, HOLD } from "./support/changes.js";
import { succeeded } from "./support/page.js";
import { Scene } from "./support/scene.js";

const TABS = ["terminal", "assets", "topology", "jobs", "agents", "audit", "stats", "sessions", "settings"];
const SIZES = {
  wide: { width: 1280, height: 800 },
  narrow: { width: 600, height: 900 },
  phone: { width: 390, height: 800 },
};
const LOOKS = Object.keys(SIZES).flatMap((size) =>
  ["light", "dark"].flatMap((theme) => ["en", "zh"].map((locale) => ({ size, theme, locale }))),
);

const directory = process.argv[2];
if (!directory) throw new Error("name a directory for the pictures");

async function playIncident(scene) {
  const { agent } = scene;
  const web = ["web-01", "web-02", "web-03"];
  const run = (target, command) => agent.call("run", { target, command });
  succeeded(await agent.call("assets"));
  await agent.call("topology", {
    targets: ["edge-01", ...web, "pay-01", "db-01", "生产-缓存", "old-01"],
    accountByTarget: { "db-01": 2 },
  });
  await agent.call("compare", { targets: web, command: "cat shop/app.conf" });
  await run("生产-缓存", "cat notes.txt");
  await scene.cli("deny", (await run("web-01", "./shop/flush-cache")).approvalId);
  await scene.cli("approve", (await run("web-01", "cp shop/app.conf shop/app.conf.bak")).approvalId);
  await run("web-01", "cp shop/app.conf shop/app.conf.bak");
  await agent.call("job_start", { target: "web-01", command: "grep -c ERROR shop/app.log" });
  succeeded(await agent.call("job_start", { target: "web-02", command: "tail -f shop/app.log" }));
  await run("web-02", "ls shop/app.conf.bak");
  await run("web-02", "grep ERROR shop/app.log");
  await run("web-02", "ss -tnp");
  await run("web-02", "grep pool_size shop/app.conf");
  await run("web-02", "cd /srv");
}

async function capture(scene, link, tabs, suffix) {
  for (const { size, theme, locale } of LOOKS) {
    const page = await scene.open(link, { viewport: SIZES[size], colorScheme: theme, locale });
    for (const tab of tabs) {
      await page.locator(`nav a[href="#${tab}"]`).click();
      // Long enough for a tab to load, and for an approval's buttons to wake.
      await page.waitForTimeout(suffix ? 1800 : 600);
      if (tab === "topology") await page.locator(".host", { hasText: "web-02" }).click();
      await page.mouse.move(0, 0);
      await page.screenshot({
        path: join(directory, `${tab}${suffix}-${size}-${theme}-${locale}.png`),
        animations: "disabled",
      });
    }
    await page.context().close();
  }
}

async function captureChanges(scene, link) {
  const { agent } = scene;
  const first = await change(agent, [{ path: "~/shop/motd", content: "Welcome\n" }], { reason: "add a greeting" });
  await scene.cli("approve", first.approvalId);
  await ended(agent, first);
  const steps = [{ ...EDIT, validate: "grep -q listen %s" }, HOLD, { run: "touch ~/shop/reload" }];
  const waiting = await change(agent, steps, { check: "grep -q 9090 ~/shop/app.conf" });
  await capture(scene, link, ["changes"], "-approval");
  await scene.cli("approve", waiting.approvalId);
  await capture(scene, link, ["changes"], "");
}

const scene = new Scene();
try {
  const { config, ...lab } = fleetIn("AUTO");
  const { agents } = withAgents([{ sessionId: "one", title: "Fix the checkout" }]);
  await scene.start({ ...lab, config: { ...config, agents, toolsets: [...config.toolsets, "agents"] } });
  await playIncident(scene);
  const link = await scene.operatorLink();
  await capture(scene, link, TABS, "");
  await captureChanges(scene, link);
  await scene.agent.call("run", {
    target: "web-02",
    command: "sed -i 's/^pool_size = 2$/pool_size = 20/' ~/shop/app.conf",
  });
  await capture(scene, link, ["terminal"], "-approval");
  for (const complaint of scene.complaints) console.error(complaint);
} finally {
  await scene.stop();
}
