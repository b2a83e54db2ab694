import { describe } from "../api/client";
import { t } from "../i18n";
import { toast } from "../state/toasts";
import { printable } from "../unprintable";

/** Copies a host's text as it is shown, so that pasting it into a shell brings no control character along. */
export async function copy(source: string | Promise<string>): Promise<void> {
  try {
    const text = printable(await source);
    await navigator.clipboard.writeText(text).then(
      () => toast("good", t("output.copied")),
      () => toast("danger", t("output.notCopied")),
    );
  } catch (error) {
    toast("danger", describe(error));
  }
}
