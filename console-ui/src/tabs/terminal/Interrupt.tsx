import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { act } from "../../api/client";
import { Icon } from "../../components/Icon";
import { t } from "../../i18n";
import { toast } from "../../state/toasts";
import { printable } from "../../unprintable";
import { mayBeMeantForAnother, watch } from "./aim";

const MAX_QUOTED = 80;

interface Props {
  id: string;
  /** One command of the request, in place of all of it. */
  number?: number;
  what: string;
  host: string;
  disabled?: boolean;
}

async function stop({ id, number, what, host }: Props): Promise<void> {
  const answer = await act("/api/running/stop", { id, number });
  if (!answer) return;
  const quoted = `“${what.length > MAX_QUOTED ? `${what.slice(0, MAX_QUOTED)}…` : what}”`;
  const names = { what: printable(host ? t("interrupt.on", { what: quoted, host }) : quoted) };
  if (answer.stopped === 0) toast("neutral", t("interrupt.late", names));
  else if (answer.verified) toast("good", t("interrupt.done", names));
  else toast("caution", t("interrupt.unverified", names));
}

export function Interrupt(props: Props) {
  const button = useRef<HTMLButtonElement>(null);
  const [busy, setBusy] = useState(false);
  useLayoutEffect(() => (button.current ? watch(button.current) : undefined), []);
  const click = (event: MouseEvent) => {
    // `detail` counts the clicks in a row, and is 0 for a key.
    if (event.detail > 1 || !button.current) return;
    if (event.detail === 1 && mayBeMeantForAnother(button.current, event)) {
      toast("caution", t("interrupt.moved"));
      return;
    }
    // The button is about to go, and the focus would go with it.
    button.current.closest("article")?.focus({ preventScroll: true });
    setBusy(true);
    void stop(props).finally(() => setBusy(false));
  };
  const isOne = props.number !== undefined;
  return (
    <button
      ref={button}
      type="button"
      class="button stopping"
      title={t(isOne ? "interrupt.oneHint" : "interrupt.hint")}
      disabled={props.disabled === true || busy}
      onClick={click}
    >
      <Icon name="stop" />
      {t(isOne ? "interrupt.one" : "stop.interrupt")}
    </button>
  );
}
