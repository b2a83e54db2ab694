import { useEffect, useState } from "preact/hooks";
import type { Chain } from "../../api-types";
import { describe, get } from "../../api/client";
import type { Resource } from "../../api/useResource";
import { Button } from "../../components/controls";
import { Icon } from "../../components/Icon";
import { recentTime } from "../../format";
import { t } from "../../i18n";

const tones = { intact: "good", broken: "danger", empty: "neutral" } as const;

/** Checking reads every archive, so it happens on opening the tab and on request. */
export function ChainStatus() {
  const [{ data: chain, error }, setResult] = useState<Resource<Chain>>({});
  const check = () =>
    get("/api/audit/chain").then(
      (data) => setResult({ data }),
      (cause: unknown) => setResult({ error: describe(cause) }),
    );
  useEffect(() => void check(), []);
  const troubled = error !== undefined || chain?.status === "broken";
  return (
    <div class={`notice chain ${error ? "danger" : tones[chain?.status ?? "empty"]}`}>
      <Icon name={troubled ? "warning" : "shield"} />
      <div class="grow">
        <strong>{error ?? t(`chain.${chain?.status ?? "checking"}`)}</strong>
        {chain && chain.status !== "empty" && <Findings chain={chain} />}
      </div>
      <Button label={t("chain.check")} icon="restart" look="quiet" compact="narrow" onClick={check} />
    </div>
  );
}

function Findings({ chain }: { chain: Chain }) {
  const { kept, expired, absent } = chain.outputs;
  const remarks = [
    t("chain.checked", { count: chain.records, time: recentTime(chain.checkedAt) }),
    chain.files > 1 && t("chain.files", { count: chain.files }),
    chain.unchained > 0 && t("chain.unchained", { count: chain.unchained }),
    chain.torn > 0 && t("chain.torn", { count: chain.torn }),
    chain.openIntents > 0 && t("chain.open", { count: chain.openIntents }),
    kept > 0 && t("chain.outputsKept", { count: kept }),
    expired > 0 && t("chain.outputsExpired", { count: expired }),
    absent > 0 && t("chain.outputsAbsent", { count: absent }),
    chain.head && t("chain.head", { hash: chain.head.slice(0, 12) }),
  ];
  return (
    <>
      <span class="remarks muted" title={chain.head ?? undefined}>
        {remarks.filter(Boolean).join(" · ")}
      </span>
      <ul>
        {chain.findings.map(({ file, line, problem }, index) => (
          <li key={index}>
            <code>{`${file}:${line}`}</code> {problem}
          </li>
        ))}
      </ul>
    </>
  );
}
