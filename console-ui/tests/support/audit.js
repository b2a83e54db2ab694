// The Audit and Stats tabs, read as a person reads them.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { button, region } from "./page.js";

export const row = (page, name) => page.getByRole("row", { name }).and(page.locator(".summary"));
export const field = (page, name) => page.getByRole("search").getByLabel(name, { exact: true });
export const addressed = (page) => Object.fromEntries(new URLSearchParams(new URL(page.url()).hash.split("?")[1]));

/** The region `name`, once it answers the filters in force. */
async function settled(page, name) {
  await region(page, name).and(page.locator("[aria-busy=false]")).waitFor();
  return region(page, name);
}

export async function matchCount(page) {
  const heading = (await settled(page, "Entries")).getByRole("heading").first();
  return Number(/^\d+/.exec(await heading.innerText())[0]);
}

/** The figures at the top of Stats, by their names. */
export async function totals(page) {
  const texts = await (await settled(page, "Figures")).locator(".totals a").allInnerTexts();
  return Object.fromEntries(texts.map((text) => text.split("\n")).map(([name, value]) => [name, Number(value)]));
}

/** One card of Stats, as the number of requests for each name. */
export async function breakdown(page, title) {
  const rows = await region(page, title).locator("tbody tr").allInnerTexts();
  return Object.fromEntries(rows.map((text) => text.split(/[\t\n]+/)).map(([name, value]) => [name, Number(value)]));
}

/** Follows every figure of Stats that counts entries, or those of one card, and gives the number of links followed. */
export async function followEveryFigure(page, card = "Figures") {
  await settled(page, "Figures");
  const links = region(page, card).getByRole("link", { name: /Requests|Changes|Failed|Refused/ });
  const figures = await links.evaluateAll((all) => all.map((link) => [link.ariaLabel ?? link.innerText, link.hash]));
  const start = page.url();
  await links.first().press("Enter");
  for (const [name, hash] of figures) {
    await page.evaluate(moveTo, hash);
    assert.equal(await matchCount(page), Number(/(?:: |\n)(\d+)/.exec(name)[1]), `${name} at ${hash}`);
  }
  await page.goto(start);
  return figures.length;
}

/** In the page: ends once the page has drawn for the new address, so that the old list is not taken for its answer. */
async function moveTo(hash) {
  if (location.hash === hash) return;
  location.hash = hash;
  await new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
  await new Promise((resolve) => requestAnimationFrame(resolve));
}

export async function exported(page, label) {
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, label).click()]);
  assert.ok(download.suggestedFilename().endsWith({ CSV: ".csv", JSONL: ".jsonl", Report: ".md" }[label]));
  return readFile(await download.path(), "utf8");
}

export const parseJsonl = (text) =>
  text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));

/** Each row by the header's names. */
export function parseCsv(text) {
  assert.ok(text.startsWith("\uFEFF"));
  const rows = [[]];
  for (const [, quoted, plain, end] of text.slice(1).matchAll(/(?:"((?:[^"]|"")*)"|([^",\r\n]*))(,|\r?\n)/gy)) {
    rows.at(-1).push(quoted?.replaceAll('""', '"') ?? plain);
    if (end !== ",") rows.push([]);
  }
  const [header, ...records] = rows.slice(0, -1);
  return records.map((cells) => Object.fromEntries(header.map((name, index) => [name, cells[index]])));
}
