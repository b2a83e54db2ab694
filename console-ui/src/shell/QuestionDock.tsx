// The oldest question that a login waits on. Each has a form of its own, so no half-typed secret reaches the next.
import { useEffect, useRef, useState } from "preact/hooks";
import { act, describe, post } from "../api/client";
import type { Question } from "../api-types";
import { Badge } from "../components/Badge";
import { Button } from "../components/controls";
import { Icon } from "../components/Icon";
import { Facts, Notice } from "../components/layout";
import { Prose, Verbatim } from "../components/text";
import { t } from "../i18n";
import { isOperator, operatorCommand, questions } from "../state/live";
import { toast } from "../state/toasts";

export function QuestionDock() {
  const waiting = questions.value;
  const question = waiting[0];
  if (!question) return null;
  return (
    <section class="approval question caution" aria-label={t("question.title")} tabIndex={-1}>
      <div class="row">
        <Icon name="lock" />
        <h2>{t("question.title")}</h2>
        <span class="grow" />
        {waiting.length > 1 && <Badge tone="caution">{t("approval.position", { n: 1, total: waiting.length })}</Badge>}
      </div>
      <Facts
        items={[
          [t("question.for"), <Verbatim key="subject" text={question.subject} />],
          [t("question.says"), question.instructions && <Verbatim key="says" text={question.instructions} />],
          [t("question.prompt"), question.prompt && <Verbatim key="prompt" text={question.prompt} />],
        ]}
      />
      {question.again && (
        <Notice tone="danger">{t(question.alreadyUsed ? "question.alreadyUsed" : "question.again")}</Notice>
      )}
      {isOperator.value ? (
        <AnswerForm key={question.id} question={question} />
      ) : (
        <Notice tone="accent" icon="lock">
          <Prose text={t("question.viewOnly", { command: operatorCommand.value })} />
        </Notice>
      )}
    </section>
  );
}

function AnswerForm({ question: { id, kind, choices } }: { question: Question }) {
  const [text, setText] = useState("");
  const [sending, setSending] = useState(false);
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => {
    // Whoever is typing elsewhere keeps the focus.
    if (!document.activeElement?.matches("input, textarea, select")) field.current?.focus();
  }, []);

  const send = async (answer: string): Promise<void> => {
    setSending(true);
    try {
      const sequel = await post("/api/questions/answer", { id, answer });
      if (sequel.state === "failed") toast("danger", sequel.reason);
      else if (sequel.state !== "asks") toast("good", t(`question.${sequel.state}`));
    } catch (error) {
      toast("danger", describe(error));
      setSending(false);
    }
  };
  // A server may want only Enter, once its link has been opened.
  const canSend = (text !== "" || kind === "other") && !sending;
  const submit = (event: Event): void => {
    event.preventDefault();
    if (canSend) void send(text);
  };
  const label = t(`question.${kind}`);
  const isTyped = !["mfaMethod", "loginReview", "reviewer", "confirmation"].includes(kind);
  return (
    <form class="approval-foot" onSubmit={submit}>
      {isTyped ? (
        <label>
          <span class="muted small">{label}</span>
          <input
            ref={field}
            class="input"
            {...(kind === "username" ? { type: "text" } : { type: "password" })}
            autocomplete={kind === "mfaCode" ? "one-time-code" : "off"}
            spellcheck={false}
            value={text}
            onInput={(event) => setText(event.currentTarget.value)}
          />
        </label>
      ) : (
        <p>{label}</p>
      )}
      {isTyped && <Button label={t("question.send")} look="primary" disabled={!canSend} onClick={() => send(text)} />}
      {choices.map((choice) => (
        <Button key={choice} label={choice} disabled={sending} onClick={() => send(choice)} />
      ))}
      {kind === "loginReview" && (
        <Button label={t("question.request")} look="primary" disabled={sending} onClick={() => send("y")} />
      )}
      <Button label={t("question.decline")} onClick={() => act("/api/questions/decline", { id })} />
    </form>
  );
}
