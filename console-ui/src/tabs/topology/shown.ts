// The survey is written for the model. This is what a person is shown of it.
import type { Asset, Topology } from "../../api-types";

/** The hosts that the survey reached, and that a later attempt did not. */
export function lostSince({ nodes, updatedAt }: Topology, assets: Asset[]): string[] {
  const lost = assets.filter((asset) => asset.unreachable && (asset.lastContactAt ?? "") > (updatedAt ?? ""));
  const names = new Set(lost.flatMap((asset) => [asset.name, asset.ip]));
  return nodes.filter((node) => node.reachable && names.has(node.target)).map((node) => node.target);
}

export function forPerson(topology: Topology, lost: string[]): Topology {
  return {
    ...topology,
    nodes: topology.nodes.map((node) => (lost.includes(node.target) ? { ...node, reachable: false } : node)),
    // Two backends of one proxy have an edge in each direction, which say the same.
    edges: topology.edges.filter((edge) => edge.type !== "same_upstream" || edge.from < edge.to),
  };
}

/** A host's error without its code, what the model should do next, and when it may try again. */
export function failureOf(error: string): { message: string; detail: string } {
  const [told = ""] = error.split("\n    next: ");
  const [message = "", detail = ""] = told.split("\n    detail: ");
  return { message: message.replace(/^[A-Z_]+: /, ""), detail: detail.replace(/^koko=| retryAfterMs=\d+$/g, "") };
}
