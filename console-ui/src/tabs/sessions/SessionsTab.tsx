import type { PostRoutes, Session } from "../../api-types";
import { act } from "../../api/client";
import { Badge } from "../../components/Badge";
import { ConfirmButton } from "../../components/Dialog";
import { Card, Empty, Page } from "../../components/layout";
import { RunningWork } from "../../components/RunningWork";
import { StateBadge } from "../../components/status";
import { recentTime } from "../../format";
import { t } from "../../i18n";
import { conversationLabel } from "../../record/names";
import { running, sessions, supervision } from "../../state/live";
import { toast } from "../../state/toasts";
import { GrantCards } from "../grants/GrantCards";
import { Interrupt } from "./Interrupt";
import { Restarts, Tree } from "./Supervision";

async function disconnect(which: PostRoutes["/api/sessions/close"]["body"]): Promise<void> {
  const answer = await act("/api/sessions/close", which);
  if (answer) toast("good", t("sessions.closed", { count: answer.closed }));
}

export function SessionsTab() {
  const all = sessions.value;
  const actions = all.length > 1 && (
    <>
      <Interrupt label={t("sessions.interruptAll")} requests={running.value} />
      <ConfirmButton
        label={t("sessions.disconnectAll")}
        icon="offline"
        question={t("sessions.questionAll")}
        consequence={t("sessions.consequence")}
        onClick={() => disconnect({ all: true })}
      >
        <RunningWork requests={running.value} />
      </ConfirmButton>
    </>
  );
  return (
    <Page title={t("tab.sessions")} summary={t("sessions.about")} actions={actions}>
      <GrantCards />
      <Card title={t("sessions.conversations")}>
        {all.length === 0 && <Empty icon="sessions" title={t("sessions.empty")} hint={t("sessions.emptyHint")} />}
        <ul class="list">
          {all.map((session) => (
            <SessionRow key={session.id} session={session} />
          ))}
        </ul>
      </Card>
      {supervision.value && (
        <div class="columns">
          <Tree root={supervision.value.root} />
          <Restarts restarts={supervision.value.restarts} />
        </div>
      )}
    </Page>
  );
}

function SessionRow({ session: { id, conversation, status, startedAt, lastUsedAt } }: { session: Session }) {
  const label = conversationLabel(conversation);
  const requests = running.value.filter((request) => request.conversation.key === conversation.key);
  const times = t("sessions.times", { started: recentTime(startedAt), used: recentTime(lastUsedAt) });
  const place = status.target && [status.target, status.user, status.pwd].filter(Boolean).join(" · ");
  return (
    <li>
      <div class="grow">
        <div class="row">
          <strong class="clip" title={conversation.folder ?? undefined}>
            {label}
          </strong>
          <StateBadge state={status.state} />
          {status.reconnectCount > 0 && (
            <Badge tone="caution">{t("sessions.reconnects", { count: status.reconnectCount })}</Badge>
          )}
        </div>
        <p class="muted small">{[place, times].filter(Boolean).join(" · ")}</p>
      </div>
      <Interrupt label={t("sessions.interrupt")} requests={requests} />
      <ConfirmButton
        label={t("sessions.disconnect")}
        icon="offline"
        compact="narrow"
        disabled={status.state === "DISCONNECTED" && !status.busy}
        question={t("sessions.question", { label })}
        consequence={t("sessions.consequence")}
        onClick={() => disconnect({ sessionId: id })}
      >
        <RunningWork requests={requests} />
      </ConfirmButton>
    </li>
  );
}
