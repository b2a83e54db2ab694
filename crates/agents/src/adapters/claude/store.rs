//! Claude Code's session files. Their format is undocumented, so unknown entries are skipped. Everything here blocks.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::adapter::{AdapterContext, MAX_LISTED};
use crate::adapters::{Lenient, files, tool_text};
use crate::{Role, SessionRecord, Status, Transcript, lock};

/// A record is made from this much of each end of a file.
const SAMPLE_BYTES: u64 = 64 << 10;
/// An unfinished turn in a file that was written this recently is taken to be running.
const STILL_RUNNING: SignedDuration = SignedDuration::from_secs(120);
/// Between a session's id and the file name of one of its subagents.
pub(super) const SUBAGENT: char = ':';

pub(super) struct Store {
    projects: PathBuf,
    context: AdapterContext,
    /// The last listing, so that unchanged files are not read again.
    listed: Mutex<HashMap<PathBuf, Sample>>,
}

#[derive(Clone)]
struct Sample {
    record: SessionRecord,
    modified: Timestamp,
    is_mid_turn: bool,
}

impl Sample {
    fn record(&self) -> SessionRecord {
        let is_running = self.is_mid_turn && Timestamp::now().duration_since(self.modified) < STILL_RUNNING;
        SessionRecord { status: if is_running { Status::Running } else { Status::Stopped }, ..self.record.clone() }
    }
}

fn stem(path: &Path) -> Option<&str> {
    path.file_name()?.to_str()?.strip_suffix(".jsonl")
}

fn is_session_id(id: &str) -> bool {
    id.len() == uuid::fmt::Hyphenated::LENGTH && uuid::Uuid::try_parse(id).is_ok()
}

impl Store {
    pub fn new(home: &Path, context: AdapterContext) -> Self {
        Self { projects: home.join("projects"), context, listed: Mutex::default() }
    }

    pub fn list(&self) -> Vec<SessionRecord> {
        let paths = files::entries(&self.projects).flat_map(|project| files::entries(&project));
        let newest = files::newest(paths.filter(|path| stem(path).is_some_and(is_session_id)), MAX_LISTED);
        let mut listed = lock(&self.listed);
        let mut earlier = std::mem::take(&mut *listed);
        for (modified, path) in newest {
            let unchanged = earlier.remove(&path).filter(|sample| sample.modified == modified);
            if let Some(sample) = unchanged.or_else(|| self.sample(stem(&path)?, &path)) {
                listed.insert(path, sample);
            }
        }
        listed.values().map(Sample::record).collect()
    }

    pub fn get(&self, id: &str) -> Option<SessionRecord> {
        if let Some((parent, _)) = id.split_once(SUBAGENT) {
            return self.children(&self.get(parent)?).into_iter().find(|child| child.id == id);
        }
        self.sample(id, &self.file_of(id)?).map(|sample| sample.record())
    }

    pub fn file_of(&self, id: &str) -> Option<PathBuf> {
        let projects = files::entries(&self.projects).filter(|_| is_session_id(id));
        files::newest(projects.map(|project| project.join(format!("{id}.jsonl"))), 1).pop().map(|(_, path)| path)
    }

    pub fn children(&self, parent: &SessionRecord) -> Vec<SessionRecord> {
        let Some(file) = self.file_of(&parent.id) else { return Vec::new() };
        let paths = files::walk(&file.with_extension("").join("subagents")).into_iter();
        let paths =
            files::newest(paths.filter(|path| stem(path).is_some_and(|stem| stem.starts_with("agent-"))), MAX_LISTED);
        let child =
            |(_, path): (Timestamp, PathBuf)| self.sample(&format!("{}{SUBAGENT}{}", parent.id, stem(&path)?), &path);
        let adopt = |sample: Sample| SessionRecord { parent_id: Some(parent.id.clone()), ..sample.record() };
        paths.into_iter().filter_map(child).map(adopt).collect()
    }

    fn sample(&self, id: &str, path: &Path) -> Option<Sample> {
        let modified = files::modified(path)?;
        let mut record =
            SessionRecord { last_activity: modified, file: Some(path.to_owned()), ..self.context.record(id) };
        let (mut titles, mut started, mut is_mid_turn) = ([None, None, None], None, false);
        let mut visit = |entry: Value| {
            let [custom, generated, prompt] = &mut titles;
            *custom = entry["customTitle"].some_text().or(custom.take());
            *generated = entry["aiTitle"].some_text().or(generated.take());
            // Later entries follow the shell's `cd`, but a session is resumed where it began.
            if record.cwd.is_empty() {
                record.cwd = entry["cwd"].text().to_owned();
            }
            started = started.or_else(|| entry["timestamp"].time());
            let (content, text) = (&entry["message"]["content"], entry["message"]["content"].prose());
            match entry["type"].text() {
                // Slash commands and their output are wrapped in tags.
                _ if entry["isMeta"] == true || text.starts_with('<') => return,
                "user" => is_mid_turn = !text.starts_with("[Request interrupted"),
                "assistant" => is_mid_turn = content.items().iter().any(|block| block["type"] != "text"),
                _ => return,
            }
            if entry["type"] == "user" && prompt.is_none() && !text.is_empty() {
                *prompt = Some(text);
            }
            record.model =
                entry["message"]["model"].some_text().filter(|model| !model.starts_with('<')).or(record.model.take());
            record.last_activity = entry["timestamp"].time().unwrap_or(record.last_activity);
        };
        files::read_first_entries(path, SAMPLE_BYTES, &mut visit).ok()?;
        files::read_entries(path, SAMPLE_BYTES, &mut visit).ok()?;
        record.title = titles.into_iter().flatten().next().unwrap_or_default();
        Some(Sample { record: record.started_at(started), modified, is_mid_turn })
    }
}

/// The branch that ends in the newest entry. Others were abandoned by a rewind.
pub(super) fn transcript(path: &Path, is_subagent: bool) -> io::Result<Transcript> {
    let (mut entries, mut leaf) = (HashMap::new(), None);
    let whole = files::read_entries(path, files::MAX_TRANSCRIPT_BYTES, |entry| {
        let Some(uuid) = entry["uuid"].some_text() else { return };
        let role = entry["type"].text().parse::<Role>().ok().filter(|_| entry["isMeta"] != true);
        if role.is_some() && (is_subagent || entry["isSidechain"] != true) {
            leaf = Some(uuid.clone());
        }
        let parent = entry["parentUuid"].some_text().or_else(|| entry["logicalParentUuid"].some_text());
        entries.insert(uuid, (parent, role.map(|role| said(role, &entry["message"]["content"])).unwrap_or_default()));
    })?;
    // Each entry is removed as it is visited, so a cycle of parents cannot loop for ever.
    let mut branch = Vec::new();
    while let Some((parent, said)) = leaf.and_then(|uuid| entries.remove(&uuid)) {
        branch.push(said);
        leaf = parent;
    }
    Ok(Transcript { messages: branch.into_iter().rev().flat_map(|said| said.messages).collect(), partial: !whole })
}

fn said(role: Role, content: &Value) -> Transcript {
    let mut said = Transcript::default();
    said.push(role, content.text());
    for block in content.items() {
        match block["type"].text() {
            "text" => said.push(role, block["text"].text()),
            "tool_use" => said.push(Role::Tool, tool_text(block["name"].text(), &block["input"], "")),
            "tool_result" => said.push(Role::Tool, block["content"].prose()),
            _ => {}
        }
    }
    said
}
