// A change to the lab's three web hosts, for the tests and the pictures.
export const WEB = ["web-01", "web-02", "web-03"];
export const fleetIn = (permissionMode) => ({
  config: { toolsets: ["jumpserver", "fleet"], permissionMode, approval: "human", replyWithin: 0 },
});

export const EDIT = { path: "~/shop/app.conf", old: "listen = 8080", new: "listen = 9090" };
/** Passes on every host but web-02, where it goes on until it is stopped. */
export const HOLD = { run: "test $(uname -n) != web-02 || sleep 600", undo: "true" };

export const change = (agent, steps, more = {}) =>
  agent.fleet("change", { hosts: WEB, reason: "the port clashes with the proxy", steps, ...more });

/** The port in each host's file. */
export async function ports(agent) {
  const { hosts } = await agent.fleet("run", { hosts: WEB, command: "grep -o '[0-9]*0$' -m 1 ~/shop/app.conf" });
  return hosts.map((host) => Number(host.output));
}

/** The result of a call, which may have become a job. */
export async function ended(agent, answer) {
  let last = answer;
  while (last.state) last = await agent.fleet("job_read", { jobId: answer.jobId, wait: 5 });
  return last;
}
