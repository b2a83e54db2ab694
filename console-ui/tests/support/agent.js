// Plays the agent: an MCP client that starts the real binary and speaks to it over stdio.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { binary } from "./environment.js";

export async function startAgent(env) {
  const child = spawn(binary("CASTELLAN_BIN"), [], { env, cwd: env.HOME });
  const waiting = new Map();
  let lastId = 0;
  let log = "";
  child.stderr.on("data", (text) => (log += text));
  const exited = once(child, "close").then(() => {
    for (const { reject } of waiting.values()) reject(new Error(`the server ended: ${log}`));
  });
  createInterface({ input: child.stdout }).on("line", (line) => {
    const message = JSON.parse(line);
    const waiter = message.method ? undefined : waiting.get(message.id);
    if (!waiter) return;
    waiting.delete(message.id);
    if (message.error) waiter.reject(new Error(message.error.message));
    else waiter.resolve(message.result);
  });

  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const request = (method, params) =>
    new Promise((resolve, reject) => {
      waiting.set(++lastId, { resolve, reject });
      send({ id: lastId, method, params });
    });

  const clientInfo = { name: "browser-tests", version: "1" };
  await request("initialize", { protocolVersion: "2025-11-25", capabilities: {}, clientInfo });
  send({ method: "notifications/initialized" });

  return {
    pid: child.pid,
    /** The structured result of the tool `jumpserver_NAME`. */
    async call(name, args = {}) {
      const result = await request("tools/call", { name: `jumpserver_${name}`, arguments: args });
      return result.structuredContent;
    },
    /** The same for a tool of the `fleet` toolset. */
    async fleet(name, args = {}) {
      return (await request("tools/call", { name, arguments: { format: "json", ...args } })).structuredContent;
    },
    async stop() {
      if (child.stdin.writable) child.stdin.end();
      await exited;
    },
  };
}
