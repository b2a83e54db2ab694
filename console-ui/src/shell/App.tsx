import { useSignalEffect } from "@preact/signals";
import { ended } from "../api/connection";
import { Button } from "../components/controls";
import { Notice } from "../components/layout";
import { Verbatim } from "../components/text";
import { t } from "../i18n";
import logo from "../logo.svg";
import { access, approvals, auditLoss, instances, questions } from "../state/live";
import { rules, RulesFollower } from "../state/rules";
import { toasts } from "../state/toasts";
import { ApprovalDock } from "./ApprovalDock";
import { labelWithStart } from "./names";
import { Overlay } from "./Overlay";
import { SkipToRequest } from "./SkipToRequest";
import { Tabs } from "./Tabs";
import { TopBar } from "./TopBar";

export function App() {
  const shown = access.value;
  useSignalEffect(() => {
    const others = instances.value.filter((instance) => instance.pid !== access.value?.pid);
    const own = approvals.value.length + questions.value.length;
    const count = others.reduce((sum, instance) => sum + instance.approvals, own);
    const need = t(questions.value.length > 0 ? "question.title" : "approval.title");
    document.title = count ? `(${count}) ${need} · Castellan` : "Castellan";
  });
  return (
    <div class="frame">
      {approvals.value.length + questions.value.length > 0 && <SkipToRequest />}
      <div class="brand">
        <img src={logo} alt="" width={26} height={26} />
        <span class="wide-only">Castellan</span>
      </div>
      <TopBar />
      {/* Keyed by process: no selection, dialog or request outlives the instance it belongs to. */}
      {shown && <Tabs key={shown.bootId} banner={<Banners shownPid={shown.pid} />} />}
      {shown && <ApprovalDock key={`approvals of ${shown.bootId}`} />}
      {shown && <RulesFollower key={`rules of ${shown.bootId}`} />}
      <Overlay />
      <Toasts />
    </div>
  );
}

function Banners({ shownPid }: { shownPid: number }) {
  const lost = auditLoss.value;
  return (
    <>
      {lost && lost.records > 0 && (
        <div class={`banner ${lost.ongoing ? "danger" : "caution"}`} role="alert">
          <span class="grow">
            {t("audit.lost", { count: lost.records })}{" "}
            {lost.ongoing ? <Verbatim text={lost.cause} /> : t("audit.writtenAgain")}
          </span>
        </div>
      )}
      {rules.value?.problems.map((problem) => (
        <div key={problem} class="banner danger" role="alert">
          <span class="grow">
            <strong>{t("rules.problem")}</strong> <Verbatim text={problem} />
          </span>
        </div>
      ))}
      <EndedNotice shownPid={shownPid} />
    </>
  );
}

function EndedNotice({ shownPid }: { shownPid: number }) {
  const shown = instances.value.find((instance) => instance.pid === shownPid);
  if (ended.value === null || !shown) return null;
  const gone = ended.value === "unknown" ? t("instance.linked") : labelWithStart(ended.value);
  return (
    <div class="banner caution" role="status">
      <span class="grow">{t("instance.ended", { ended: gone, shown: labelWithStart(shown) })}</span>
      <Button
        label={t("common.close")}
        icon="close"
        look="quiet"
        compact="always"
        onClick={() => (ended.value = null)}
      />
    </div>
  );
}

function Toasts() {
  return (
    <div class="toasts" role="status">
      {toasts.value.map(({ id, tone, text }) => (
        <Notice key={id} tone={tone} icon={tone === "good" ? "check" : "warning"}>
          {text}
        </Notice>
      ))}
    </div>
  );
}
