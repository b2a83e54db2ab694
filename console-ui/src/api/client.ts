// Typed requests, each addressed to the instance that is on screen.
import type { GetRoutes, PostRoutes } from "../api-types";
import { t } from "../i18n";
import { access } from "../state/live";
import { toast } from "../state/toasts";
import { currentToken } from "./connection";
import { address, Refusal, request, type Query } from "./http";

type QueryOf<Path extends keyof GetRoutes> = GetRoutes[Path] extends { query: infer Given } ? Given : never;

function read(path: keyof GetRoutes, query: unknown): Promise<Response> {
  return request(address(path, { ...(query as Query), inst: access.value?.pid }), currentToken());
}

export async function get<Path extends keyof GetRoutes>(
  path: Path,
  query?: QueryOf<Path>,
): Promise<GetRoutes[Path]["answer"]> {
  return (await (await read(path, query)).json()) as GetRoutes[Path]["answer"];
}

export async function post<Path extends keyof PostRoutes>(
  path: Path,
  body: PostRoutes[Path]["body"],
): Promise<PostRoutes[Path]["answer"]> {
  const url = address(path, { inst: access.value?.pid, boot: access.value?.bootId });
  return (await (await request(url, currentToken(), body)).json()) as PostRoutes[Path]["answer"];
}

export function describe(error: unknown): string {
  return error instanceof Refusal ? error.message : t("common.noAnswer");
}

/** A `post` whose failure is shown to the person, and gives undefined. */
export async function act<Path extends keyof PostRoutes>(path: Path, body: PostRoutes[Path]["body"]) {
  try {
    return await post(path, body);
  } catch (error) {
    toast("danger", describe(error));
    return undefined;
  }
}

type FileRoute = { [Path in keyof GetRoutes]: GetRoutes[Path]["answer"] extends Blob ? Path : never }[keyof GetRoutes];

export async function getFile<Path extends FileRoute>(path: Path, query: QueryOf<Path>): Promise<Blob> {
  return (await read(path, query)).blob();
}

/** Saves a file under the name that the server gives it. A failure is shown to the person. */
export async function download<Path extends FileRoute>(path: Path, query: QueryOf<Path>): Promise<void> {
  try {
    const response = await read(path, query);
    const anchor = document.createElement("a");
    anchor.download = /filename="?([^";]+)/.exec(response.headers.get("Content-Disposition") ?? "")?.[1] ?? "castellan";
    anchor.href = URL.createObjectURL(await response.blob());
    anchor.click();
    // The browser reads the file some time after the click, and does not say when.
    setTimeout(() => URL.revokeObjectURL(anchor.href), 60_000);
  } catch (error) {
    toast("danger", describe(error));
  }
}
