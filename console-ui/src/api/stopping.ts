import { named, t } from "../i18n";
import { toast } from "../state/toasts";
import { act } from "./client";

export async function stopJob(id: string): Promise<void> {
  const answer = await act("/api/jobs/stop", { id });
  if (answer)
    toast(answer.state === "LOST" ? "caution" : "good", t("stop.job", { id, state: named("job", answer.state) }));
}
