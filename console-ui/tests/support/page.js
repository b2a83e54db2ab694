// The console's parts, found as a person finds them: by role and name.
import assert from "node:assert/strict";

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const region = (page, name) => page.getByRole("region", { name, exact: true });
export const approval = (page) => region(page, "Approval needed");
export const terminal = (page) => region(page, "Commands");
export const block = (page, command) => terminal(page).getByRole("article", { name: command, exact: true });

export async function openTab(page, name) {
  await page.getByRole("navigation").getByRole("link", { name }).click();
  await page.getByRole("heading", { level: 1, name }).waitFor({ state: "attached" });
}

/** Waits until `scope` shows `text`. */
export async function sees(scope, text) {
  await scope.getByText(text).filter({ visible: true }).first().waitFor();
}

export async function terminalShows(page, text) {
  await terminal(page).filter({ hasText: text }).waitFor();
}

export async function confirm(page, name) {
  await button(page.getByRole("dialog"), name).click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
}

export function succeeded(result) {
  assert.equal(result.ok, true, JSON.stringify(result));
  return result;
}
