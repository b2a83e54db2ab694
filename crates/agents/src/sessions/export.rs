//! Writing a session's transcript, and those of its relatives, to redacted files.

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use castellan_policy::redact::{MASK, Redactor};
use castellan_system::blocking;
use serde_json::{Value, json};

use super::ledger::{digest, replace};
use super::{Agents, Result};
use crate::adapters::files;
use crate::{AgentError, SessionKey, SessionRecord};

const MAX_RELATIVES: usize = 50;
/// Of a longer file, the end is exported.
const MAX_FILE_BYTES: u64 = 64 << 20;
const KEEP_FOR: Duration = Duration::from_hours(72);
const KEEP_BYTES: u64 = 100 << 20;

#[derive(Debug, Clone)]
pub struct Export {
    /// JSON Lines.
    pub path: PathBuf,
    pub manifest: PathBuf,
    /// The file holds every entry of the harness's own record.
    pub complete: bool,
    pub relatives: usize,
    pub omitted: usize,
}

impl Agents {
    pub async fn export(&self, session: &SessionKey) -> Result<Export> {
        let (_, record) = self.locate(session).await?;
        let (path, complete) = self.export_one(&record).await?;
        let (mut relatives, mut omitted, mut written) = (Vec::new(), Vec::new(), vec![path.clone()]);
        let mut seen = HashSet::from([session.id.clone()]);
        let mut waiting = VecDeque::from(self.relatives(&record).await);
        while let Some(id) = waiting.pop_front() {
            if !seen.insert(id.clone()) {
                continue;
            }
            if written.len() >= MAX_RELATIVES {
                omitted.push(json!({"id": id, "reason": "lineage_limit"}));
                continue;
            }
            let exported = async {
                let (_, record) = self.locate(&SessionKey::new(&session.harness, &id)).await?;
                waiting.extend(self.relatives(&record).await);
                self.export_one(&record).await
            };
            match exported.await {
                Ok((path, complete)) => {
                    relatives.push(json!({"id": id, "path": path.to_string_lossy(), "complete": complete}));
                    written.push(path);
                }
                Err(_) => omitted.push(json!({"id": id, "reason": "raw_unavailable"})),
            }
        }

        let manifest = path.with_extension("manifest.json");
        let text = json!({
            "version": 1, "session": self.present(record), "path": path.to_string_lossy(), "complete": complete,
            "redacted": true, "relatives": relatives, "omitted": omitted,
        });
        let (root, target) = (self.0.exports.clone(), manifest.clone());
        blocking::run(move |_| {
            replace(&target, format!("{text:#}\n").as_bytes())?;
            written.push(target);
            prune(&root, &written, KEEP_BYTES);
            Ok::<_, AgentError>(())
        })
        .await?;
        Ok(Export { path, manifest, complete, relatives: relatives.len(), omitted: omitted.len() })
    }

    async fn relatives(&self, record: &SessionRecord) -> Vec<String> {
        let children = self.children(&record.key()).await.ok().flatten().unwrap_or_default();
        record.parent_id.iter().cloned().chain(children.into_iter().map(|child| child.id)).collect()
    }

    async fn export_one(&self, record: &SessionRecord) -> Result<(PathBuf, bool)> {
        let folder = self.0.exports.join(file_name(&record.harness));
        let (folders, file) = ([self.0.exports.clone(), folder.clone()], record.file.clone());
        let source = blocking::run(move |_| match folders.iter().find(|path| path.is_symlink()) {
            Some(link) => Err(AgentError::Storage(format!("{} is a symbolic link", link.display()))),
            None => Ok(file.filter(|file| file.is_file())),
        });
        let (source, redactor) = (source.await?, self.0.redactor.clone());
        let messages = match source {
            Some(_) => Vec::new(),
            None => self.transcript(&record.key()).await?.messages,
        };
        let path = folder.join(format!("{}.jsonl", file_name(&record.id)));
        blocking::run(move |_| {
            let mut text: String = messages.iter().map(|message| format!("{}\n", json!(message))).collect();
            let complete = match source {
                Some(source) => files::read_entries(&source, MAX_FILE_BYTES, |mut entry| {
                    redact_json(&redactor, &mut entry);
                    text.extend([entry.to_string().as_str(), "\n"]);
                })?,
                None => false,
            };
            replace(&path, text.as_bytes())?;
            Ok((path, complete))
        })
        .await
    }
}

/// String by string, because JSON's escapes would hide secrets from the redactor, and its masks could break the JSON.
fn redact_json(redactor: &Redactor, value: &mut Value) {
    match value {
        Value::String(text) => *text = redactor.redact(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| redact_json(redactor, item)),
        Value::Object(fields) => {
            for (name, value) in fields {
                let is_secret = || redactor.redact(&json!({name.as_str(): "x7Kq2mZp9w"}).to_string()).contains(MASK);
                match value {
                    Value::String(text) if is_secret() => *text = MASK.to_owned(),
                    value => redact_json(redactor, value),
                }
            }
        }
        _ => {}
    }
}

fn file_name(id: &str) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    let safe: String = id.chars().take(100).map(|c| if is_safe(c) { c } else { '_' }).collect();
    if safe == id && !id.is_empty() { safe } else { format!("{safe}-{}", digest(id)) }
}

/// Removes what is too old, and then the oldest until the rest fits.
fn prune(root: &Path, spared: &[PathBuf], room: u64) {
    let folders = files::entries(root).filter(|folder| !folder.is_symlink());
    let describe = |path: PathBuf| {
        let metadata = fs::symlink_metadata(&path).ok().filter(fs::Metadata::is_file)?;
        Some((metadata.modified().ok()?, metadata.len(), path))
    };
    let mut exports: Vec<(SystemTime, u64, PathBuf)> =
        folders.flat_map(|folder| files::entries(&folder)).filter_map(describe).collect();
    exports.sort();
    let mut total: u64 = exports.iter().map(|(_, bytes, _)| bytes).sum();
    for (modified, bytes, path) in exports {
        let is_due = total > room || modified.elapsed().is_ok_and(|age| age > KEEP_FOR);
        if is_due && !spared.contains(&path) && fs::remove_file(&path).is_ok() {
            total -= bytes;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_cannot_leave_its_folder_or_take_anothers_name() {
        assert_eq!(file_name("ses_01-a"), "ses_01-a");
        assert!(file_name("../a").starts_with("___a-"));
        assert_ne!(file_name("a/b"), file_name("a:b"));
    }

    #[test]
    fn old_and_surplus_exports_go_but_never_the_new_one() {
        let root = tempfile::tempdir().unwrap();
        let export = |name: &str, hours| {
            let path = root.path().join("codex").join(name);
            replace(&path, &[0; 10]).unwrap();
            fs::File::open(&path).unwrap().set_modified(SystemTime::now() - Duration::from_hours(hours)).unwrap();
            path
        };
        let paths = [export("expired", 73), export("older", 2), export("newer", 1), export("new", 0)];
        for (room, left) in
            [(100, [false, true, true, true]), (20, [false, false, true, true]), (0, [false, false, false, true])]
        {
            prune(root.path(), &paths[3..], room);
            assert_eq!(paths.each_ref().map(|path| path.exists()), left);
        }
    }
}
