import type { InputHTMLAttributes } from "preact";
import { useState } from "preact/hooks";
import type { Account } from "../../api-types";
import { describe, post } from "../../api/client";
import { Button } from "../../components/controls";
import { Dialog } from "../../components/Dialog";
import { Notice } from "../../components/layout";
import { RunningWork } from "../../components/RunningWork";
import { t } from "../../i18n";
import { running } from "../../state/live";

const KOKO_PORT = 2222;

interface Props {
  /** Absent for a new one. */
  account: Account | undefined;
  inUse: boolean;
  onClose: () => void;
}

export function AccountForm({ account, inUse, onClose }: Props) {
  const [fields, setFields] = useState({
    label: account?.label ?? "",
    host: account?.host ?? "",
    port: String(account?.port ?? KOKO_PORT),
    username: account?.username ?? "",
    password: "",
    apiUrl: account?.api?.url ?? "",
    apiKeyId: account?.api?.keyId ?? "",
    apiSecret: "",
  });
  const [forget, setForget] = useState(false);
  const [saving, setSaving] = useState(false);
  const [error, setError] = useState<string>();
  const hasPassword = account !== undefined && account.password !== "none";
  const isSameLogin =
    fields.host.trim().toLowerCase() === account?.host.toLowerCase() &&
    Number(fields.port) === account.port &&
    fields.username.trim() === account.username;
  const usesApi = fields.apiUrl.trim() !== "";
  const isSameApi =
    fields.apiUrl.trim() === (account?.api?.url ?? "") && fields.apiKeyId.trim() === (account?.api?.keyId ?? "");
  const endsWork = inUse && (!isSameLogin || !isSameApi || forget || fields.password !== "" || fields.apiSecret !== "");

  const save = (event: Event) => {
    event.preventDefault();
    setSaving(true);
    const { apiUrl, apiKeyId, apiSecret, ...login } = fields;
    const api = usesApi ? { url: apiUrl, keyId: apiKeyId, secret: apiSecret } : null;
    const password = forget ? null : fields.password;
    const body = { ...login, id: account?.id, port: Number(fields.port), password, api };
    post("/api/accounts/save", body).then(onClose, (cause: unknown) => {
      setError(describe(cause));
      setSaving(false);
    });
  };
  const bound = (name: keyof typeof fields) =>
    ({
      class: "input",
      autocomplete: "off",
      spellcheck: false,
      value: fields[name],
      onInput: ({ currentTarget: { value } }) => setFields((before) => ({ ...before, [name]: value })),
    }) satisfies InputHTMLAttributes;

  const title = t(account ? "accounts.editTitle" : "accounts.addTitle");
  return (
    <Dialog label={title} onClose={onClose}>
      <form class="stack" onSubmit={save}>
        <h2>{title}</h2>
        <label class="field">
          {t("field.name")}
          <input {...bound("label")} required />
        </label>
        <div class="endpoint">
          <label class="field">
            {t("field.host")}
            <input {...bound("host")} required placeholder="jumpserver.example.com" />
          </label>
          <label class="field">
            {t("field.port")}
            <input {...bound("port")} required type="number" min={1} max={65535} />
          </label>
        </div>
        <label class="field">
          {t("field.username")}
          <input {...bound("username")} required />
        </label>
        <label class="field">
          {t("field.password")}
          <input
            {...bound("password")}
            type="password"
            autocomplete="new-password"
            disabled={forget}
            placeholder={t(hasPassword && isSameLogin ? "accounts.keepPassword" : "accounts.optionalPassword")}
          />
        </label>
        {hasPassword && (
          <label class="row small">
            <input type="checkbox" class="switch" checked={forget} onChange={() => setForget(!forget)} />
            {t("accounts.forgetPassword")}
          </label>
        )}
        {hasPassword && !isSameLogin && <Notice tone="caution">{t("accounts.passwordNotKept")}</Notice>}
        <label class="field">
          {t("accounts.apiUrl")}
          <input {...bound("apiUrl")} placeholder={t("accounts.apiUrlHint")} />
        </label>
        {usesApi && (
          <>
            <label class="field">
              {t("accounts.apiKeyId")}
              <input {...bound("apiKeyId")} placeholder={t("accounts.apiKeyIdHint")} />
            </label>
            <label class="field">
              {t("accounts.apiSecret")}
              <input
                {...bound("apiSecret")}
                type="password"
                autocomplete="new-password"
                required={!isSameApi || !isSameLogin}
                placeholder={isSameApi && isSameLogin ? t("accounts.keepPassword") : ""}
              />
            </label>
          </>
        )}
        {inUse && <Notice tone="caution">{t("accounts.editInUse")}</Notice>}
        {endsWork && <RunningWork requests={running.value} />}
        <div role="alert" hidden={!error}>
          <Notice tone="danger">{error}</Notice>
        </div>
        <div class="dialog-actions">
          <Button label={t("common.cancel")} onClick={onClose} />
          <button type="submit" class="button primary" disabled={saving}>
            {t("accounts.save")}
          </button>
        </div>
      </form>
    </Dialog>
  );
}
