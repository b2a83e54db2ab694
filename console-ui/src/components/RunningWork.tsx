import type { RunningRequest } from "../api-types";
import { t } from "../i18n";
import { Notice } from "./layout";
import { Verbatim } from "./text";

/** The requests that an act is about to stop. */
export function RunningWork({ requests }: { requests: RunningRequest[] }) {
  if (requests.length === 0) return null;
  return (
    <Notice tone="danger">
      <strong>{t("work.stops", { count: requests.length })}</strong>
      <ul class="running-work" tabIndex={0}>
        {requests.map(({ id, target, what, tool }) => (
          <li key={id}>
            <Verbatim text={target} />{" "}
            <code>
              <Verbatim text={what || (tool ?? "")} />
            </code>
          </li>
        ))}
      </ul>
    </Notice>
  );
}
