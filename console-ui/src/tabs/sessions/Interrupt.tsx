// Stops the requests that it has listed, and none that began after the list was made.
import { useState } from "preact/hooks";
import type { RunningRequest } from "../../api-types";
import { act } from "../../api/client";
import { Button } from "../../components/controls";
import { Dialog } from "../../components/Dialog";
import { RunningWork } from "../../components/RunningWork";
import { t } from "../../i18n";
import { running } from "../../state/live";
import { toast } from "../../state/toasts";
import { useReady } from "../../state/useReady";

async function stop(requests: RunningRequest[]): Promise<void> {
  const answers = await Promise.all(requests.map(({ id }) => act("/api/running/stop", { id })));
  const stopped = answers.filter((answer) => answer && answer.stopped > 0);
  if (stopped.some((answer) => !answer?.verified)) toast("caution", t("stop.unverified"));
  else if (stopped.length > 0) toast("good", t("work.stopped", { count: stopped.length }));
  else if (answers.every(Boolean)) toast("neutral", t("work.ended"));
}

export function Interrupt({ label, requests }: { label: string; requests: RunningRequest[] }) {
  const [listed, setListed] = useState<RunningRequest[]>();
  return (
    <>
      <Button
        label={label}
        icon="stop"
        look="stopping"
        disabled={requests.length === 0}
        onClick={() => setListed(requests)}
      />
      {listed && <Question listed={listed} onClose={() => setListed(undefined)} />}
    </>
  );
}

function Question({ listed, onClose }: { listed: RunningRequest[]; onClose: () => void }) {
  const ready = useReady();
  const left = listed.filter(({ id }) => running.value.some((request) => request.id === id));
  return (
    <Dialog label={t("work.question")} onClose={onClose}>
      <div class="stack">
        <h2>{t("work.question")}</h2>
        {left.length > 0 ? <RunningWork requests={left} /> : <p class="muted">{t("work.ended")}</p>}
        <div class="dialog-actions">
          <Button label={t("common.cancel")} onClick={onClose} />
          <Button
            label={t("stop.stop")}
            look="destructive"
            disabled={!ready || left.length === 0}
            onClick={() => stop(left).then(onClose)}
          />
        </div>
      </div>
    </Dialog>
  );
}
