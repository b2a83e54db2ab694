// One user's throwaway home, a lab bastion, any number of servers, and a browser that may not complain.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { chromium } from "playwright-core";
import { startAgent } from "./agent.js";
import { binary, chromiumPath, freePort, PATIENCE_MS, plainEnvironment } from "./environment.js";
import { startLab } from "./lab.js";

/** Settings under which anything runs, for tests that are not about approval. */
export const UNGUARDED = { permissionMode: "FULL_ACCESS", approval: "confirm" };
export const ASKING = { permissionMode: "AUTO", approval: "human" };

/** What Chromium itself logs when the server is gone or refuses a request. */
const FAILED_REQUEST = /^Failed to load resource|^WebSocket connection to/;

export class Scene {
  #cleanups = [];
  #settings;
  complaints = [];
  /** Set by tests that stop a server or have it refuse the page. */
  requestsMayFail = false;

  async start({ config = {}, webHosts, totpSecret } = {}) {
    this.home = await mkdtemp(join(tmpdir(), "castellan-"));
    this.#cleanups.push(() => rm(this.home, { recursive: true, force: true, maxRetries: 3 }));
    this.lab = await startLab(this.home, webHosts, totpSecret);
    this.#cleanups.push(() => this.lab.stop());

    const port = await freePort();
    this.address = `http://127.0.0.1:${port}/`;
    const login = { host: "127.0.0.1", port: this.lab.port, username: this.lab.username };
    this.#settings = { ...login, ...config, auditViewer: { port, ...config.auditViewer } };
    this.configFile = join(this.home, ".config/castellan/config.json");
    await mkdir(dirname(this.configFile), { recursive: true });
    await this.configure({});
    this.dataDirectory = join(this.home, "data");
    this.env = {
      ...plainEnvironment(this.home),
      CASTELLAN_DATA_DIR: this.dataDirectory,
      CASTELLAN_NOTIFY_DESKTOP: "false",
      JUMPSERVER_PASSWORD: this.lab.password,
    };
    this.agent = await this.startAgent();

    this.browser = await chromium.launch({
      executablePath: chromiumPath(),
      args: ["--disable-gpu", "--disable-quic"],
      env: plainEnvironment(this.home),
    });
    this.#cleanups.push(() => this.browser.close());
  }

  async stop() {
    for (const cleanup of this.#cleanups.toReversed()) await cleanup();
  }

  /** Writes the configuration that the scene began with, with `changes` laid over it. */
  async configure(changes) {
    await writeFile(this.configFile, JSON.stringify({ ...this.#settings, ...changes }));
  }

  async startAgent(conversation = "chat") {
    const agent = await startAgent({ ...this.env, JUMPSERVER_MCP_SESSION: conversation });
    this.#cleanups.push(() => agent.stop());
    return agent;
  }

  async viewLink(agent = this.agent) {
    return (await agent.call("status")).consoleUrl;
  }

  /** What `castellan ...args` prints in the person's own terminal. */
  async cli(...args) {
    return (await promisify(execFile)(binary("CASTELLAN_BIN"), args, { env: this.env, cwd: this.home })).stdout;
  }

  async operatorLink(...args) {
    return /http:\S+/.exec(await this.cli("console", "--no-open", ...args))[0];
  }

  /** Opens `link` in a browser profile that has never seen the console. */
  async open(link, options = {}) {
    const context = await this.browser.newContext({
      locale: "en-US",
      viewport: { width: 1280, height: 800 },
      ...options,
    });
    context.setDefaultTimeout(PATIENCE_MS);
    context.on("weberror", (problem) => this.complaints.push(String(problem.error().stack)));
    // Chromium reports every breach of the content security policy as a console error.
    context.on("console", (message) => {
      // A command can end while the page asks for its output.
      const mayFail = this.requestsMayFail || message.location().url.includes("/api/running/output");
      const excused = mayFail && FAILED_REQUEST.test(message.text());
      if (message.type() === "error" && !excused) this.complaints.push(message.text());
    });
    context.on("request", (request) => {
      if (!request.url().replace("blob:", "").startsWith(this.address))
        this.complaints.push(`left the origin: ${request.url()}`);
    });
    const page = await context.newPage();
    await page.goto(link);
    return page;
  }
}

export function browserTest(name, options, body) {
  test(name, { timeout: 3 * PATIENCE_MS }, async (context) => {
    const scene = new Scene();
    context.after(() => scene.stop());
    await scene.start(options);
    await body(scene);
    assert.deepEqual(scene.complaints, []);
  });
}
