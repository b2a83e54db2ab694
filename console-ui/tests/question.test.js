import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { button, region, sees, succeeded } from "./support/page.js";
import { browserTest } from "./support/scene.js";

const SECRET = { text: "12345678901234567890", base32: "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ" };

function currentCode() {
  const step = Buffer.alloc(8);
  step.writeBigUInt64BE(BigInt(Math.floor(Date.now() / 30_000)));
  const digest = createHmac("sha1", SECRET.text).update(step).digest();
  return String((digest.readUInt32BE(digest[19] & 0xf) & 0x7fffffff) % 1_000_000).padStart(6, "0");
}

browserTest("an MFA code is answered on the operator's page alone", { totpSecret: SECRET.base32 }, async (scene) => {
  const run = () => scene.agent.call("run", { target: "web-01", command: "pwd" });
  const viewer = await scene.open(await scene.viewLink());
  assert.equal((await run()).code, "LOGIN_INPUT_REQUIRED");
  await sees(region(viewer, "A login needs you"), /castellan .*console/);
  assert.equal(await viewer.getByLabel("MFA code", { exact: true }).count(), 0);

  const english = await scene.open(await scene.operatorLink());
  const chinese = await scene.open(await scene.operatorLink(), { locale: "zh-CN" });
  await sees(region(english, "A login needs you"), `${scene.lab.username}@127.0.0.1`);
  assert.equal(await english.getByLabel("MFA code", { exact: true }).getAttribute("type"), "password");
  await english.getByLabel("MFA code", { exact: true }).fill("12345");
  await english.keyboard.press("Enter");
  await sees(english, "The last answer did not work");
  assert.equal(await english.getByLabel("MFA code", { exact: true }).inputValue(), "");

  await sees(chinese, "上一次的回答无效");
  await chinese.getByLabel("MFA 验证码").fill(currentCode());
  await button(chinese, "发送").click();
  await sees(chinese, "已登录");
  await region(viewer, "A login needs you").waitFor({ state: "detached" });
  succeeded(await run());
});
