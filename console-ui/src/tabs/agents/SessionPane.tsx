import { useLayoutEffect, useRef } from "preact/hooks";
import { act, get } from "../../api/client";
import { useResource } from "../../api/useResource";
import type { AgentKey, Board, Conversation } from "../../api-types";
import { Button } from "../../components/controls";
import { Empty, Notice } from "../../components/layout";
import { Loaded } from "../../components/Loaded";
import { Prose, Verbatim } from "../../components/text";
import { t } from "../../i18n";
import { isOperator, operatorCommand } from "../../state/live";
import { toast } from "../../state/toasts";
import { AutopilotAsks, AutopilotSwitch } from "./Autopilot";
import { Composer } from "./Composer";
import { PermissionRequest } from "./PermissionRequest";
import { StatusBadge } from "./RosterCard";
import type { Row } from "./rows";

/** Within this distance of the end, the reader is taken to be following along. */
const FOLLOWING_PX = 40;

export function SessionPane({ row, board }: { row: Row; board: Board }) {
  const { session } = row;
  const agent = session && { harness: session.harness, id: session.id };
  const isBusy = session?.status === "running" || session?.status === "needs_input";
  return (
    <section class="card agent" aria-label={t("agents.conversation")}>
      <header class="card-head">
        <div class="grow">
          <div class="row">
            <h2 class="clip">
              <Verbatim text={row.title} />
            </h2>
            <StatusBadge row={row} />
          </div>
          <p class="muted small clip" title={row.id}>
            <Verbatim text={[row.harness, session?.model, row.cwd].filter(Boolean).join(" · ")} />
          </p>
        </div>
        <AutopilotSwitch row={row} board={board} />
        {agent && (
          <Button label={t("stop.stop")} icon="stop" look="stopping" disabled={!isBusy} onClick={() => stop(agent)} />
        )}
      </header>
      {agent ? (
        <Talk agent={agent} />
      ) : (
        <Empty icon="offline" title={t("agents.unlisted")} hint={t("agents.unlistedHint")} />
      )}
      {row.piloted && <AutopilotAsks piloted={row.piloted} />}
      {agent && isOperator.value && <Composer agent={agent} isBusy={isBusy} />}
      {!isOperator.value && (
        <div class="agent-part">
          <Notice tone="accent" icon="lock">
            <Prose text={t("agents.viewOnly", { command: operatorCommand.value })} />
          </Notice>
        </div>
      )}
    </section>
  );
}

async function stop(agent: AgentKey): Promise<void> {
  const answer = await act("/api/agents/stop", agent);
  if (answer) toast("good", t(answer.wasRunning ? "agents.stopDone" : "agents.stopIdle"));
}

function Talk({ agent }: { agent: AgentKey }) {
  const conversation = useResource("agents", () => get("/api/agents/conversation", agent));
  return (
    <Loaded resource={conversation}>
      {(data) => (
        <>
          <Messages conversation={data} />
          {data.held && (
            <div class="agent-part">
              <Notice tone="neutral" icon="stop">
                {t("agents.held")}
              </Notice>
            </div>
          )}
          {data.permission && <PermissionRequest key={data.permission.id} agent={agent} request={data.permission} />}
        </>
      )}
    </Loaded>
  );
}

function Messages({ conversation }: { conversation: Conversation }) {
  const { messages, partial, problem } = conversation;
  const box = useRef<HTMLDivElement>(null);
  const following = useRef(true);
  useLayoutEffect(() => {
    if (following.current) box.current?.scrollTo({ top: box.current.scrollHeight });
  });
  const scrolled = ({ currentTarget: { scrollHeight, scrollTop, clientHeight } }: { currentTarget: HTMLElement }) => {
    following.current = scrollHeight - scrollTop - clientHeight < FOLLOWING_PX;
  };
  return (
    <div ref={box} class="messages" role="log" aria-label={t("agents.messages")} tabIndex={0} onScroll={scrolled}>
      {problem && (
        <Notice tone="caution">
          <Verbatim text={problem} />
        </Notice>
      )}
      {partial && <p class="muted small aside">{t("agents.earlier")}</p>}
      {messages.length === 0 && !problem && <p class="muted aside">{t("agents.noMessages")}</p>}
      {messages.map(({ role, text }, index) => (
        <article key={index} class={`message from-${role}`}>
          <h3 class="muted small">{t(`agents.role.${role}`)}</h3>
          <p>
            <Verbatim text={text.replaceAll("\r\n", "\n")} />
          </p>
        </article>
      ))}
    </div>
  );
}
