// Stretches of time, written as the server reads them: wall-clock times of the configured zone.
import { dateTime } from "../../format";
import type { Key } from "../../i18n";

export interface Period {
  since?: string;
  until?: string;
}

/** `YYYY-MM-DD HH:MM`, moved along the wall clock. UTC serves as a calendar without summer time. */
export function hoursAfter(wallTime: string, hours: number): string {
  const moved = new Date(Date.parse(`${wallTime.replace(" ", "T")}Z`) + hours * 3_600_000);
  return moved.toISOString().slice(0, 16).replace("T", " ");
}

/** Those named after a day hold its date, so that a link to them means the same tomorrow. */
export function presets(): [name: Key, period: Period][] {
  const today = dateTime(Date.now()).slice(0, 10);
  const yesterday = hoursAfter(`${today} 00:00`, -24).slice(0, 10);
  return [
    ["period.any", {}],
    ["period.hour", { since: "1h" }],
    ["period.day", { since: "24h" }],
    ["period.week", { since: "7d" }],
    ["period.today", { since: today, until: today }],
    ["period.night", { since: `${yesterday} 18:00`, until: `${today} 09:00` }],
    ["period.yesterday", { since: yesterday, until: yesterday }],
  ];
}
