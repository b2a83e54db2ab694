import { useState } from "preact/hooks";
import type { Approval } from "../../api-types";
import { act } from "../../api/client";
import { Button } from "../../components/controls";
import { t } from "../../i18n";
import { toast } from "../../state/toasts";
import { useReady } from "../../state/useReady";
import { CommentField } from "./CommentField";
import { focusMain } from "./focus";
import { GrantDialog, ReadRuleDialog } from "./lasting";

export function Answers({ approval }: { approval: Approval }) {
  const { id, readRule } = approval;
  const mayGrant = approval.whyNoGrant === null;
  const ready = useReady();
  const [comment, setComment] = useState("");
  const [opened, setOpened] = useState<"grant" | "rule" | null>(null);
  const approve = async (): Promise<void> => {
    focusMain();
    if (await act("/api/approvals/approve", { id, comment })) toast("good", t("approval.approveDone"));
  };
  const deny = async (): Promise<void> => {
    focusMain();
    if (await act("/api/approvals/deny", { id, reason: comment })) toast("good", t("approval.denyDone"));
  };
  const shared = { approval, comment, onComment: setComment, onClose: () => setOpened(null) };
  const look = approval.risk === "DANGEROUS" ? "destructive" : "primary";
  return (
    <div class="approval-foot answers">
      <CommentField comment={comment} onComment={setComment} />
      {(mayGrant || readRule !== null) && (
        <div class="row">
          {readRule !== null && (
            <Button label={t("rule.offer")} icon="eye" disabled={!ready} onClick={() => setOpened("rule")} />
          )}
          {mayGrant && (
            <Button label={t("grant.offer")} icon="clock" disabled={!ready} onClick={() => setOpened("grant")} />
          )}
        </div>
      )}
      <div class="row verdict" role="group" aria-label={t("approval.answer")} tabIndex={-1}>
        <Button label={t("approval.deny")} icon="close" disabled={!ready} onClick={deny} />
        <Button label={t("approval.approve")} icon="check" look={look} disabled={!ready} onClick={approve} />
      </div>
      {opened === "grant" && <GrantDialog {...shared} />}
      {opened === "rule" && readRule !== null && <ReadRuleDialog {...shared} rule={readRule} />}
    </div>
  );
}
