import { useEffect, useState } from "preact/hooks";
import type { Change, Changes } from "../../api-types";
import { get } from "../../api/client";
import { useResource } from "../../api/useResource";
import { Button } from "../../components/controls";
import { Empty, Page } from "../../components/layout";
import { Loaded } from "../../components/Loaded";
import { t } from "../../i18n";
import { markChanged } from "../../state/live";
import { ChangeCard } from "./ChangeCard";

const PAGE_SIZE = 20;
/** This instance pushes its own changes. Those of other processes are seen only by asking. */
const POLL_MS = 5000;

export function ChangesTab() {
  const [limit, setLimit] = useState(PAGE_SIZE);
  const resource = useResource("changes", () => get("/api/changes", { limit }), [limit]);
  useEffect(() => {
    const timer = setInterval(() => markChanged("changes"), POLL_MS);
    return () => clearInterval(timer);
  }, []);
  return (
    <Page title={t("tab.changes")} summary={t("changes.about")}>
      <Loaded resource={resource}>{(data) => <List {...data} />}</Loaded>
      {resource.data?.hasMore && <Button label={t("common.more")} onClick={() => setLimit(limit + PAGE_SIZE)} />}
    </Page>
  );
}

function List({ changes, undos }: Changes) {
  // A new change must not push another's Stop button from under the pointer, so while the tab is open new ones come
  // last. Only those that had ended before are set apart.
  const [atOpening] = useState(() => ({
    endedIds: new Set(changes.filter((change) => change.state !== "running").map((change) => change.id)),
    oldest: changes.at(-1)?.beganAt ?? 0,
  }));
  const isEarlier = ({ id, beganAt }: Change): boolean => atOpening.endedIds.has(id) || beganAt < atOpening.oldest;
  const card = (change: Change) => <ChangeCard key={change.id} change={change} undos={undos} />;
  const current = changes.filter((change) => !isEarlier(change)).reverse();
  const earlier = changes.filter(isEarlier);
  return (
    <>
      {changes.length === 0 && (
        <div class="card">
          <Empty icon="changes" title={t("changes.empty")} hint={t("changes.emptyHint")} />
        </div>
      )}
      {current.map(card)}
      {current.length > 0 && earlier.length > 0 && <h2 class="muted">{t("changes.earlier")}</h2>}
      {earlier.map(card)}
    </>
  );
}
