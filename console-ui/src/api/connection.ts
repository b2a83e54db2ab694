// The page's one WebSocket, and how it comes back after the server, the instance or the token has gone.
import { signal } from "@preact/signals";
import type { Instance, ServerMessage } from "../api-types";
import { access, apply, instances } from "../state/live";
import { address, Refusal, request } from "./http";
import { candidateTokens, keepToken, takeTokenFromAddress } from "./tokens";

export type Link = "connecting" | "live" | "offline" | "missing" | "expired" | "invalid";

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 4000;
/** A takeover by another process is over within these, and should not flash an overlay. */
const QUIET_FAILURES = 2;

export const link = signal<Link>("connecting");
/** The instance that was shown or asked for, once it has ended and another is shown in its place. */
export const ended = signal<Instance | "unknown" | null>(null);

let token = "";
let wantedPid = Number(/^\d+$/.exec(new URLSearchParams(location.search).get("inst") ?? "")?.[0]) || undefined;
let socket: WebSocket | undefined;
let retry: number | undefined;
let failures = 0;
/** Counts attempts, so that a late answer to an abandoned one changes nothing. */
let attempts = 0;

export const currentToken = () => token;

export function showInstance(pid: number): void {
  want(pid);
  ended.value = null;
  link.value = "connecting";
  void connect();
}

export function startConnection(): void {
  takeTokenFromAddress();
  addEventListener("hashchange", () => {
    if (takeTokenFromAddress()) void connect();
  });
  // A link opened in another tab serves this one too.
  addEventListener("storage", (event) => {
    if (event.key?.startsWith("castellan.token.") && (link.value !== "live" || access.value?.role === "view"))
      void connect();
  });
  document.addEventListener("visibilitychange", () => {
    if (!document.hidden && link.value !== "live") void connect();
  });
  void connect();
}

function noteEnded(pid: number | undefined): void {
  ended.value = instances.value.find((instance) => instance.pid === pid) ?? "unknown";
}

function want(pid: number | undefined): void {
  wantedPid = pid;
  const url = new URL(location.href);
  if (pid) url.searchParams.set("inst", String(pid));
  else url.searchParams.delete("inst");
  history.replaceState(null, "", url);
}

async function connect(): Promise<void> {
  const attempt = ++attempts;
  clearTimeout(retry);
  socket?.close();
  const outcome = await admit();
  if (attempt !== attempts) return;
  if (typeof outcome === "object") {
    token = outcome.token;
    keepToken(token);
    openSocket(attempt);
  } else if (outcome === "gone") {
    noteEnded(wantedPid);
    want(undefined);
    await connect();
  } else if (outcome === "offline") {
    retryLater();
  } else {
    link.value = outcome;
  }
}

async function admit(): Promise<{ token: string } | "gone" | Exclude<Link, "connecting" | "live">> {
  let refusal: "missing" | "expired" | "invalid" = "missing";
  for (const candidate of candidateTokens()) {
    try {
      await request(address("/api/access", { inst: wantedPid }), candidate);
      return { token: candidate };
    } catch (error) {
      const code = error instanceof Refusal ? error.code : undefined;
      if (code === "INSTANCE_GONE" && wantedPid) return "gone";
      if (code === "TOKEN_EXPIRED") refusal = "expired";
      else if (code === "TOKEN_INVALID") refusal = "invalid";
      else return "offline";
    }
  }
  return refusal;
}

function openSocket(attempt: number): void {
  const url = address("/api/ws", { token, inst: wantedPid });
  url.protocol = url.protocol.replace("http", "ws");
  const opened = (socket = new WebSocket(url));
  opened.onmessage = (event: MessageEvent<string>) => {
    if (attempt !== attempts) return;
    const message = JSON.parse(event.data) as ServerMessage;
    const previousPid = access.value?.pid;
    apply(message);
    if (message.type !== "hello") return;
    if (!wantedPid && previousPid && previousPid !== message.access.pid) noteEnded(previousPid);
    failures = 0;
    link.value = "live";
  };
  opened.onclose = () => {
    if (attempt === attempts) retryLater();
  };
}

function retryLater(): void {
  link.value = failures < QUIET_FAILURES ? "connecting" : "offline";
  const delay = Math.min(FIRST_RETRY_MS * 2 ** failures++, LONGEST_RETRY_MS);
  // Also while hidden: the page's title is how a person learns of the next conversation's approvals.
  retry = setTimeout(() => void connect(), delay);
}
