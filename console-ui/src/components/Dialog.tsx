import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { t } from "../i18n";
import { Button } from "./controls";

interface DialogProps {
  label: string;
  /** Without it, the dialog stays until its parent removes it. */
  onClose?: () => void;
  children: ComponentChildren;
}

export function Dialog({ label, onClose, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    // Closing, unlike removal, gives the focus back to where it was.
    return () => element?.close();
  }, []);
  const closed = () => {
    if (onClose) onClose();
    else if (dialog.current?.isConnected) dialog.current.showModal();
  };
  return (
    <dialog ref={dialog} class="dialog" aria-label={label} onClose={closed}>
      {children}
    </dialog>
  );
}

type ConfirmProps = Parameters<typeof Button>[0] & {
  question: string;
  consequence: string;
  children?: ComponentChildren;
};

/** A button that asks before it acts. */
export function ConfirmButton({ question, consequence, children, onClick, ...button }: ConfirmProps) {
  const [asking, setAsking] = useState(false);
  const close = () => setAsking(false);
  const confirm = async () => {
    await onClick();
    close();
  };
  return (
    <>
      <Button {...button} onClick={() => setAsking(true)} />
      {asking && (
        <Dialog label={question} onClose={close}>
          <div class="stack">
            <h2>{question}</h2>
            <p class="muted">{consequence}</p>
            {children}
            <div class="dialog-actions">
              <Button label={t("common.cancel")} onClick={close} />
              <Button label={button.label} look="primary" onClick={confirm} />
            </div>
          </div>
        </Dialog>
      )}
    </>
  );
}
