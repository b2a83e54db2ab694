import type { EntryPage } from "../api-types";
import { Notice } from "../components/layout";
import { Prose } from "../components/text";
import { t } from "../i18n";

/** What the record does not hold, so that an empty answer is not taken for "nothing happened". */
export function Coverage({ page, tab = "audit" }: { page: EntryPage | undefined; tab?: "audit" | "terminal" }) {
  if (!page) return null;
  const gaps = [
    !page.auditEnabled && t(`${tab}.disabled`),
    page.auditEnabled && !page.recordingEnabled && t(`${tab}.noOutput`),
    page.filesLeftOut > 0 && t("audit.filesLeftOut", { count: page.filesLeftOut }),
  ];
  return (
    <>
      {gaps.map(
        (text) =>
          text && (
            <Notice key={text} tone="caution">
              <Prose text={text} />
            </Notice>
          ),
      )}
    </>
  );
}
