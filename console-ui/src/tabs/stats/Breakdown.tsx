import type { Tally } from "../../api-types";
import { Card } from "../../components/layout";
import { number } from "../../format";
import { named, t } from "../../i18n";
import { printable } from "../../unprintable";
import { auditLink } from "../audit/filters";
import { FIGURES, percent } from "./figures";

interface Props {
  by: "hosts" | "status" | "kind" | "risk" | "approver";
  tallies: Tally[];
  /** How many there are, if the server lists only the largest. */
  all?: number;
}

export function Breakdown({ by, tallies, all = 0 }: Props) {
  if (tallies.length === 0) return null;
  const largest = Math.max(...tallies.map((tally) => tally.requests));
  // A status is itself failed or refused, or neither.
  const figures = by === "status" ? FIGURES.slice(0, 2) : FIGURES;
  const cut = all > tallies.length && <span class="muted small">{t("stats.top", { n: tallies.length, all })}</span>;
  return (
    <Card title={t(`stats.by.${by}`)} actions={cut}>
      <table class="table fixed breakdown">
        <thead>
          <tr>
            <th>
              <span class="unseen">{t(`filter.${by}`)}</span>
            </th>
            {figures.map(({ name }) => (
              <th key={name} class="end">
                {t(`stats.${name}`)}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {tallies.map((tally) => {
            const label = printable(by === "hosts" || by === "approver" ? tally.key : named(by, tally.key));
            return (
              <tr key={tally.key}>
                <th scope="row">
                  <div class="clip" title={label}>
                    {label}
                  </div>
                  <i style={{ width: percent(tally.requests, largest) }} />
                </th>
                {figures.map(({ name, tone, only }) => (
                  <td key={name} class="end">
                    {tally[name] === 0 ? (
                      <span class="muted">0</span>
                    ) : (
                      <a
                        class={tone && `toned ${tone}`}
                        href={auditLink({ ...only, [by]: tally.key })}
                        aria-label={`${label}, ${t(`stats.${name}`)}: ${number(tally[name])}`}
                      >
                        {number(tally[name])}
                      </a>
                    )}
                  </td>
                ))}
              </tr>
            );
          })}
        </tbody>
      </table>
    </Card>
  );
}
