import { t } from "../i18n";
import { fromServer } from "../i18n/server";
import { Verbatim } from "./text";

/** The agent's own words come last. They are never split, so that none of them can pass for a remark. */
const STATED = /; the agent's reason: (".*)/s;
const REMARK = /; (?=WARNING: |[^;]+: (?:READ_ONLY|AUTO|FULL_ACCESS), )/;
const URGENT = /^WARNING: |LEFT OUT$/;

/** Why a request needs approval. The server's remarks on single hosts get a line each. */
export function RiskReason({ label, text }: { label: string; text: string }) {
  const [own = "", stated] = text.split(STATED);
  const [reason = "", ...remarks] = own.split(REMARK);
  return (
    <div class="risk-reason small">
      <p>
        <span class="muted label">{label}</span> <Verbatim text={fromServer(reason)} />
      </p>
      {remarks.length > 0 && (
        <ul>
          {remarks.map((remark, index) => (
            <li key={index} class={URGENT.test(remark) ? "toned danger" : undefined}>
              <Verbatim text={fromServer(remark)} />
            </li>
          ))}
        </ul>
      )}
      {stated && (
        <p>
          {t("approval.stated")} <Verbatim text={stated} />
        </p>
      )}
    </div>
  );
}
