import { act } from "../../api/client";
import type { AgentKey, Permission } from "../../api-types";
import { Badge } from "../../components/Badge";
import { Button } from "../../components/controls";
import { Verbatim } from "../../components/text";
import { t } from "../../i18n";
import { toast } from "../../state/toasts";
import { keepFocus, useSettled } from "./useSettled";

export function PermissionRequest({ agent, request }: { agent: AgentKey; request: Permission }) {
  const ready = useSettled();
  const answer = async (allow: boolean) => {
    keepFocus();
    const answered = await act("/api/agents/permission", { ...agent, permissionId: request.id, allow });
    if (answered) toast("good", t(allow ? "agents.allowDone" : "agents.denyDone"));
  };
  return (
    <section class="agent-part asks caution" aria-label={t("agents.permission")}>
      <div class="row">
        <h3>{t("agents.permission")}</h3>
        <Badge tone="caution">
          <Verbatim text={request.toolName ?? request.type} />
        </Badge>
      </div>
      {/* Never scrolled or cut: the buttons come after all that they would allow. */}
      <pre class="code">
        <Verbatim text={request.description} />
      </pre>
      <div class="dialog-actions">
        <Button label={t("approval.deny")} icon="close" disabled={!ready} onClick={() => answer(false)} />
        <Button label={t("agents.allow")} icon="check" look="primary" disabled={!ready} onClick={() => answer(true)} />
      </div>
    </section>
  );
}
