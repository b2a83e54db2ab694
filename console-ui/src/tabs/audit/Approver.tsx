import type { EntryApproval } from "../../api-types";
import { Icon } from "../../components/Icon";
import { Verbatim } from "../../components/text";
import { named, t } from "../../i18n";

/** Who answered, for a row. A dialog or the judge has no name, and is shown as what it is. */
export function Approver({ approval: { approved, person, via, comment } }: { approval: EntryApproval }) {
  const who = person ?? (via && named("via", via));
  const answer = t(approved ? "audit.approvedBy" : "audit.deniedBy");
  return (
    <>
      <div class={`answerer ${approved ? "good" : "danger"}`} title={who ? answer : undefined}>
        <Icon name={approved ? "check" : "close"} />
        {who && <span class="unseen">{answer} </span>}
        <span class="clip">
          <Verbatim text={who ?? t(approved ? "audit.approved" : "status.denied")} />
        </span>
      </div>
      {comment && (
        <div class="clip muted small">
          <Verbatim text={comment} />
        </div>
      )}
    </>
  );
}
