import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Account, Accounts } from "../../api-types";
import { act } from "../../api/client";
import { Badge } from "../../components/Badge";
import { Button } from "../../components/controls";
import { ConfirmButton } from "../../components/Dialog";
import { Card } from "../../components/layout";
import { RunningWork } from "../../components/RunningWork";
import { Prose } from "../../components/text";
import { t } from "../../i18n";
import { isOperator, running } from "../../state/live";
import { AccountForm } from "./AccountForm";
import { StoreProblem } from "./StoreProblem";

export function AccountList({ accounts }: { accounts: Accounts }) {
  const [editing, setEditing] = useState<Account | "new">();
  const writable = isOperator.value && accounts.allowCredentialWrite && accounts.integrity === "ok";
  const add = <Button label={t("accounts.add")} icon="plus" disabled={!writable} onClick={() => setEditing("new")} />;
  const edited = editing === "new" ? undefined : editing;
  return (
    <Card title={t("accounts.title")} actions={add}>
      <StoreProblem store={accounts} />
      <ul class="list">
        <Choice id={null} label={t("accounts.configured")} detail={t("accounts.configuredHint")} accounts={accounts} />
        {accounts.profiles.map((account) => (
          <Choice
            key={account.id}
            id={account.id}
            label={account.label}
            detail={`${account.username}@${account.host}:${account.port} · ${wayIn(account)}`}
            accounts={accounts}
          >
            <Button label={t("accounts.edit")} look="quiet" disabled={!writable} onClick={() => setEditing(account)} />
            <ConfirmButton
              label={t("accounts.remove")}
              look="quiet"
              disabled={!writable}
              question={t("accounts.removeQuestion", { label: account.label })}
              consequence={t(
                account.id === accounts.activeProfileId ? "accounts.removeInUse" : "accounts.removeConsequence",
              )}
              onClick={() => act("/api/accounts/remove", { id: account.id })}
            >
              {account.id === accounts.activeProfileId && <RunningWork requests={running.value} />}
            </ConfirmButton>
          </Choice>
        ))}
      </ul>
      {!accounts.allowCredentialWrite && (
        <p class="card-body muted small">
          <Prose text={t("accounts.writeDisabled")} />
        </p>
      )}
      {editing && (
        <AccountForm
          account={edited}
          inUse={edited?.id === accounts.activeProfileId}
          onClose={() => setEditing(undefined)}
        />
      )}
    </Card>
  );
}

function wayIn({ api, password }: Account): string {
  return api ? t("accounts.byApi", { url: api.url }) : t(`accounts.password.${password}`);
}

interface ChoiceProps {
  id: string | null;
  label: string;
  detail: string;
  accounts: Accounts;
  children?: ComponentChildren;
}

function Choice({ id, label, detail, accounts, children }: ChoiceProps) {
  return (
    <li>
      <div class="grow account">
        <strong>{label}</strong>
        <p class="muted small">{detail}</p>
      </div>
      <div class="tags">
        {children}
        {id === accounts.activeProfileId ? (
          <Badge tone="good" icon="check">
            {t("accounts.inUse")}
          </Badge>
        ) : (
          <ConfirmButton
            label={t("accounts.use")}
            disabled={!isOperator.value}
            question={t("accounts.useQuestion", { label })}
            consequence={t("accounts.useConsequence")}
            onClick={() => act("/api/accounts/activate", { id })}
          >
            <RunningWork requests={running.value} />
          </ConfirmButton>
        )}
      </div>
    </li>
  );
}
