import { useState } from "preact/hooks";
import { act } from "../../api/client";
import type { AgentKey, Delivery, SendMode } from "../../api-types";
import { Button } from "../../components/controls";
import { t } from "../../i18n";
import { toast } from "../../state/toasts";

/** Keeps a request under the console's 64 KiB. */
const MAX_CHARS = 16_000;

export function announce(delivery: Delivery): void {
  const isSure = delivery !== "accepted_unconfirmed" && delivery !== "accepted_failed";
  toast(isSure ? "good" : "caution", t(`agents.delivery.${delivery}`));
}

export function Composer({ agent, isBusy }: { agent: AgentKey; isBusy: boolean }) {
  const [message, setMessage] = useState("");
  const [sending, setSending] = useState(false);
  const ready = !sending && message.trim() !== "";
  const send = async (mode: SendMode) => {
    if (!ready) return;
    setSending(true);
    const sent = await act("/api/agents/send", { ...agent, message, mode });
    setSending(false);
    if (!sent) return;
    setMessage("");
    announce(sent.delivery);
  };
  const keyed = (event: KeyboardEvent) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || event.isComposing || event.repeat) return;
    event.preventDefault();
    void send("queue");
  };
  return (
    <div class="agent-part composer">
      <textarea
        class="input"
        rows={2}
        maxLength={MAX_CHARS}
        aria-label={t("agents.message")}
        placeholder={t("agents.messageHint")}
        value={message}
        readOnly={sending}
        onInput={(event) => setMessage(event.currentTarget.value)}
        onKeyDown={keyed}
      />
      <div class="composer-actions">
        <Button label={t("agents.send")} look="primary" disabled={!ready} onClick={() => send("queue")} />
        <Button
          label={t("agents.steer")}
          title={t("agents.steerHint")}
          disabled={!ready || !isBusy}
          onClick={() => send("steer")}
        />
      </div>
    </div>
  );
}
