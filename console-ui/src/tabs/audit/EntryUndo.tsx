import type { EntryHost } from "../../api-types";
import { get } from "../../api/client";
import { useResource } from "../../api/useResource";
import { Notice } from "../../components/layout";
import { t } from "../../i18n";
import { mayDiffer, toTakeBack, UndoButton, UndoNotice } from "../changes/Undo";

/** The most that the server lists. */
const MAX_CHANGES = 200;

/** An entry tells how a change ended. Whether it has been taken back since is in the list of changes. */
export function EntryUndo({ changeId, hosts }: { changeId: string; hosts: EntryHost[] }) {
  const { data, error } = useResource("changes", () => get("/api/changes", { limit: MAX_CHANGES }));
  if (!data) return error ? <Notice tone="danger">{error}</Notice> : null;
  const change = data.changes.find(({ id }) => id === changeId);
  // For one that is too old to be listed, the server decides.
  const undoId = change ? toTakeBack(change) : hosts.some(mayDiffer) ? changeId : undefined;
  const undo = data.undos.find((one) => one.changeId === (undoId ?? changeId));
  return (
    <>
      {undoId && <UndoButton id={undoId} undo={undo} />}
      {!undoId && change?.state === "ended" && <span class="muted small">{t("audit.nothingToUndo")}</span>}
      {undo && <UndoNotice undo={undo} />}
    </>
  );
}
