// The keyboard's short way to a waiting request. It never moves the focus unasked, and never onto an answer.
import { useEffect } from "preact/hooks";
import { t } from "../i18n";

function focusRequest(): void {
  (
    document.querySelector<HTMLElement>(".dock .verdict") ?? document.querySelector<HTMLElement>(".dock section")
  )?.focus();
}

function onKey(event: KeyboardEvent): void {
  // On a Mac these keys make a letter, which a text field must still get.
  const isA = event.key === "a" || (event.code === "KeyA" && !(event.target as Element).matches("input, textarea"));
  if (!isA || !event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  focusRequest();
}

export function SkipToRequest() {
  useEffect(() => {
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
  return (
    <button type="button" class="button primary skip" aria-keyshortcuts="Alt+A" onClick={focusRequest}>
      {t("approval.goTo")}
    </button>
  );
}
