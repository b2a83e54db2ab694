import type { HostChange, Note } from "../../api-types";
import { Badge, type Tone } from "../../components/Badge";
import { Card } from "../../components/layout";
import { Prose, Verbatim } from "../../components/text";
import { recentTime } from "../../format";
import { t } from "../../i18n";
import { useNow } from "../../state/clock";
import { folderName, type Row } from "./rows";

const tones: Record<Note["kind"], Tone> = { working: "accent", avoid: "danger", handoff: "special", info: "neutral" };

export function Notes({ stored, rows }: { stored: Note[]; rows: Row[] }) {
  // Nothing is pushed when a note runs out.
  const now = useNow(stored.length > 0);
  const notes = stored.filter((note) => Date.parse(note.expiresAt) > now);
  const author = (note: Note) => rows.find((row) => row.id === note.authorSessionId)?.title ?? note.authorSessionId;
  return (
    <Card title={t("agents.notes")}>
      {notes.length === 0 ? (
        <Hint text={t("agents.noNotes")} />
      ) : (
        <ul class="list entries" tabIndex={0}>
          {notes.map((note) => (
            <li key={note.id}>
              <div class="row">
                <Badge tone={tones[note.kind]}>
                  {t(`agents.kind.${note.source === "hook" ? "lease" : note.kind}`)}
                </Badge>
                <span class="grow clip">
                  <Verbatim text={author(note)} />
                </span>
                <span class="muted small">{t("agents.until", { time: recentTime(note.expiresAt) })}</span>
              </div>
              {note.source === "manual" && (
                <p>
                  <Verbatim text={note.message} />
                </p>
              )}
              <p class="mono muted" title={note.cwd}>
                <Verbatim text={[folderName(note.cwd), note.paths.join(", ")].filter(Boolean).join(": ")} />
              </p>
            </li>
          ))}
        </ul>
      )}
    </Card>
  );
}

export function HostChanges({ changes }: { changes: HostChange[] }) {
  return (
    <Card title={t("agents.hosts")}>
      {changes.length === 0 ? (
        <Hint text={t("agents.noHosts")} />
      ) : (
        <ul class="list entries" tabIndex={0}>
          {changes.map(({ id, host, who, command, at }) => (
            <li key={id}>
              <div class="row">
                <strong class="grow clip">
                  <Verbatim text={host.name} />
                </strong>
                <span class="muted small">{recentTime(at)}</span>
              </div>
              <p class="mono">
                <Verbatim text={command} />
              </p>
              <p class="muted small">
                <Verbatim text={who} />
              </p>
            </li>
          ))}
        </ul>
      )}
    </Card>
  );
}

function Hint({ text }: { text: string }) {
  return (
    <p class="card-body muted">
      <Prose text={text} />
    </p>
  );
}
