//! Castellan's entry among a client's servers.

use serde_json::Value;

use super::clients::Client;
use super::launch::Flag;
use crate::cli::edit::Document;

pub const NAME: &str = "castellan";

pub struct Entry {
    pub client: Client,
    pub program: String,
    pub flags: Vec<Flag>,
    /// The variables that the server reads. Codex passes on only those that its entry lists.
    pub variables: Vec<String>,
    /// Forgets the command line of an entry that is already there.
    pub reset: bool,
}

impl Entry {
    /// Gives the words that were kept from an earlier entry.
    pub fn merge_into(&self, document: &mut dyn Document) -> Result<Vec<String>, String> {
        let file = document.value();
        let servers = self.client.servers(&file);
        let old = &servers.iter().fold(&file, |object, name| &object[*name])[NAME];
        if old.get("url").is_some() {
            return Err(format!("its entry {NAME:?} reaches a server by URL; rename or remove that entry"));
        }
        let (words, kept) = self.command_line(&if self.reset { Vec::new() } else { command_line(old)? })?;

        let mut set = |key: &str, value: Value| document.set(&[servers, &[NAME, key]].concat(), &value);
        if let Some(transport) = self.client.transport() {
            set("type", transport.into())?;
        }
        if self.client == Client::OpenCode {
            set("command", words.into())?;
        } else if let Some((program, arguments)) = words.split_first() {
            set("command", program.as_str().into())?;
            set("args", arguments.into())?;
        }
        if self.client == Client::Codex {
            let mut listed = old["env_vars"].as_array().cloned().unwrap_or_default();
            let is_new = |name: &&String| !listed.iter().any(|item| item == *name || item["name"] == **name);
            let new: Vec<Value> = self.variables.iter().filter(is_new).map(|name| name.as_str().into()).collect();
            listed.extend(new);
            set("env_vars", listed.into())?;
        }
        Ok(kept)
    }

    pub fn is_switched_off(&self, file: &Value) -> bool {
        let entry = &self.client.servers(file).iter().fold(file, |object, name| &object[*name])[NAME];
        entry["enabled"] == false || entry["disabled"] == true
    }

    /// A flag that was given replaces the old one of that name. Other flags stay, as does a wrapper such as `op run
    /// --`. `--demo` is removed, because it would hide the hosts that are now being set up.
    fn command_line(&self, old: &[String]) -> Result<(Vec<String>, Vec<String>), String> {
        let (mut words, old_flags) = match old.iter().position(|word| names_castellan(word)) {
            None if !old.is_empty() => {
                return Err(format!("its entry {NAME:?} starts some other program; --reset replaces that command"));
            }
            None | Some(0) => (vec![self.program.clone()], old.get(1..).unwrap_or_default()),
            Some(program) => (old[..=program].to_vec(), &old[program + 1..]),
        };
        let mut kept = if words.len() > 1 { words.clone() } else { Vec::new() };
        let mut unplaced: Vec<&Flag> = self.flags.iter().collect();
        for flag in old_flags.chunk_by(|_, next| !next.starts_with("--")) {
            if self.flags.iter().any(|given| name_of(given) == name_of(flag)) {
                words.extend(unplaced.extract_if(.., |given| name_of(given) == name_of(flag)).flatten().cloned());
            } else if name_of(flag) != Some("--demo") {
                words.extend_from_slice(flag);
                kept.extend_from_slice(flag);
            }
        }
        words.extend(unplaced.into_iter().flatten().cloned());
        Ok((words, kept))
    }
}

fn name_of(flag: &[String]) -> Option<&str> {
    flag.first()?.split('=').next()
}

/// `castellan`, `/usr/bin/castellan`, `castellan.exe`, `castellan-mcp@1.2.0`.
fn names_castellan(word: &str) -> bool {
    let file = word.rsplit(['/', '\\']).next().unwrap_or_default();
    matches!(file.split('@').next(), Some("castellan" | "castellan.exe" | "castellan-mcp"))
}

/// The program and its arguments, in either client's form.
fn command_line(entry: &Value) -> Result<Vec<String>, String> {
    let parts = ["command", "args"].into_iter().filter_map(|key| entry.get(key));
    let words = parts.flat_map(|part| part.as_array().map_or(std::slice::from_ref(part), Vec::as_slice));
    let words: Option<Vec<String>> = words.map(|word| word.as_str().map(str::to_owned)).collect();
    words.ok_or_else(|| format!("the command of its entry {NAME:?} is not all strings; --reset replaces it"))
}

/// The names of the entries that start jumpserver-mcp, among `servers` and those of Claude Code's projects.
pub fn predecessors(client: Client, file: &Value) -> Vec<String> {
    let servers = client.servers(file).iter().fold(file, |object, name| &object[*name]);
    let projects = file["projects"].as_object().into_iter().flatten();
    let lists = projects.map(|(folder, project)| (format!(" for {folder:?}"), &project["mcpServers"]));
    let mut found = Vec::new();
    for (scope, servers) in [(String::new(), servers)].into_iter().chain(lists) {
        for (name, entry) in servers.as_object().into_iter().flatten().filter(|(name, _)| *name != NAME) {
            let words = command_line(entry).unwrap_or_default();
            let is_checkout = name.contains("jumpserver") && words.iter().any(|word| word.ends_with("server.js"));
            if is_checkout || words.iter().any(|word| word.contains("jumpserver-mcp")) {
                found.push(format!("{name:?}{scope}"));
            }
        }
    }
    found
}
