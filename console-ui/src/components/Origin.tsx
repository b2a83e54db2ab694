import type { Origin } from "../api-types";
import { dateTime } from "../format";
import { language, t } from "../i18n";
import { useNow } from "../state/clock";
import { Notice } from "./layout";
import { Verbatim } from "./text";

function age(milliseconds: number): string {
  const minutes = Math.max(1, Math.floor(milliseconds / 60_000));
  const format = new Intl.RelativeTimeFormat(language.value);
  if (minutes < 60) return format.format(-minutes, "minute");
  const hours = Math.floor(minutes / 60);
  return hours < 48 ? format.format(-hours, "hour") : format.format(-Math.floor(hours / 24), "day");
}

/** Says that a listing or a topology is a kept one, and how old, or why the kept one cannot be shown. */
export function OriginNotice({ origin, updatedAt }: { origin: Origin; updatedAt: string | null }) {
  const now = useNow(origin.restored);
  if (origin.problem !== null) {
    return (
      <Notice tone="caution">
        {t("origin.unreadable")} <Verbatim text={origin.problem} />
      </Notice>
    );
  }
  if (!origin.restored || updatedAt === null) return null;
  const since = now - Date.parse(updatedAt);
  return (
    <Notice tone="accent" icon="clock">
      {t("origin.restored", { age: Number.isNaN(since) ? "?" : age(since), time: dateTime(updatedAt) })}
    </Notice>
  );
}
