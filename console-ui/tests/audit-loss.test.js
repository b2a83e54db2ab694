import { rm, symlink } from "node:fs/promises";
import { join } from "node:path";
import { openTab, sees, succeeded } from "./support/page.js";
import { browserTest } from "./support/scene.js";

browserTest("lost audit records are announced on any tab, and their gap shows in the table", {}, async (scene) => {
  const page = await scene.open(await scene.viewLink());
  const log = join(scene.dataDirectory, "audit.jsonl");
  const run = async () => succeeded(await scene.agent.call("run", { target: "web-01", command: "uptime" }));
  await symlink("/dev/full", log);
  await run();
  const banner = page.getByRole("alert").filter({ hasText: "1 audit record could not be written" });
  await sees(banner, "No space left");

  await rm(log);
  await run();
  await sees(banner, "being written again");
  await openTab(page, "Audit");
  await sees(page.getByRole("row", { name: "audit-gap" }), /1 record.* missing/);
});
