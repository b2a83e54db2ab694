//! Castellan's entry among a client's servers.

use serde_json::Value;

use super::clients::Client;
use super::launch::Flag;
use crate::cli::edit::Document;
use crate::config::Variables;

pub const NAME: &str = "castellan";
/// An entry of its own, so that trying the demo's shop leaves the one for real hosts as it is.
pub const PRACTICE_NAME: &str = "castellan-practice";
const TOOLSETS: &str = "--toolsets";
/// Gemini CLI keeps a variable from its servers if its name holds one of these, unless the entry's `env` asks for it.
const WITHHELD_BY_GEMINI: [&str; 10] =
    ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "KEY", "AUTH", "CREDENTIAL", "CREDS", "PRIVATE", "CERT"];

pub struct Entry {
    pub client: Client,
    pub name: &'static str,
    pub program: String,
    pub flags: Vec<Flag>,
    /// Forgets the command line of an entry that is already there.
    pub reset: bool,
    /// Flags of that entry which would override what has just been written to the configuration.
    pub outdated: &'static [&'static str],
}

/// What an entry starts.
pub struct CommandLine {
    pub words: Vec<String>,
    /// Those of the words that come from an earlier entry.
    pub kept: Vec<String>,
}

impl CommandLine {
    /// From Castellan's own program on, without a wrapper.
    pub fn own_words(&self) -> &[String] {
        &self.words[self.words.iter().position(|word| names_castellan(word)).unwrap_or(0)..]
    }
}

/// The variables that an entry sets.
pub fn environment(client: Client, entry: &Value) -> &Value {
    &entry[if client == Client::OpenCode { "environment" } else { "env" }]
}

impl Entry {
    /// As a client's file has it now, or null.
    pub fn find<'a>(&self, file: &'a Value) -> &'a Value {
        &self.client.servers(file).iter().fold(file, |object, name| &object[*name])[self.name]
    }

    /// Gives a new entry `fleet`, and keeps the toolsets of `old`, since prompts and permissions name their tools.
    /// No flag is added where it would hide the configuration's `toolsets`, or where a shared server decides.
    pub fn choose_toolsets(&mut self, old: &Value, are_configured: bool) {
        let has = |flags: &[Flag], name| flags.iter().any(|flag| name_of(flag) == Some(name));
        if has(&self.flags, TOOLSETS) || has(&self.flags, "--attach") || (self.reset && are_configured) {
            return;
        }
        let words = command_line(old).unwrap_or_default();
        let old_flags =
            words.iter().position(|word| names_castellan(word)).map(|program| flags_of(&words[program + 1..]));
        let old_flags = old_flags.filter(|flags| !(self.reset && has(flags, "--attach")));
        let chosen = match old_flags {
            Some(flags) => flags.into_iter().filter(|flag| name_of(flag) == Some(TOOLSETS)).collect(),
            None if are_configured => Vec::new(),
            None => vec![vec![TOOLSETS.to_owned(), "fleet".to_owned()]],
        };
        self.flags.splice(..0, chosen);
    }

    /// What the entry starts once it has been merged with `old`.
    pub fn command_line(&self, old: &Value) -> Result<CommandLine, String> {
        if old.get("url").or(old.get("httpUrl")).is_some() {
            return Err(format!("its entry {:?} reaches a server by URL; rename or remove that entry", self.name));
        }
        self.merge_flags(&if self.reset { Vec::new() } else { command_line(old)? })
    }

    pub fn write(&self, document: &mut dyn Document, line: &CommandLine, variables: &Variables) -> Result<(), String> {
        let file = document.value();
        let (servers, old) = (self.client.servers(&file), self.find(&file));
        let mut set = |keys: &[&str], value: Value| document.set(&[servers, &[self.name], keys].concat(), &value);
        if let Some(transport) = self.client.transport() {
            set(&["type"], transport.into())?;
        }
        if self.client == Client::OpenCode {
            set(&["command"], line.words.clone().into())?;
        } else if let Some((program, arguments)) = line.words.split_first() {
            set(&["command"], program.as_str().into())?;
            set(&["args"], arguments.into())?;
        }
        let mut unset = variables.all().filter(|name| old["env"].get(name).is_none());
        match self.client {
            // Codex passes on only the variables that the entry lists.
            Client::Codex => {
                let mut listed = old["env_vars"].as_array().cloned().unwrap_or_default();
                let is_new = |name: &&str| !listed.iter().any(|item| item == name || item["name"] == *name);
                let new: Vec<Value> = unset.filter(is_new).map(Value::from).collect();
                if new.is_empty() {
                    return Ok(());
                }
                listed.extend(new);
                set(&["env_vars"], listed.into())
            }
            // It also withholds values that look like secrets, whatever their names.
            Client::Gemini => unset.try_for_each(|name| {
                let is_withheld = WITHHELD_BY_GEMINI.iter().any(|part| name.to_uppercase().contains(part));
                if is_withheld || variables.secrets.contains(name) {
                    set(&["env", name], format!("${name}").into())
                } else {
                    Ok(())
                }
            }),
            // Copilot CLI passes every variable on. It would pass `$NAME` for an unset one as it stands, as a password.
            Client::Copilot if old.get("tools").is_none() => set(&["tools"], ["*"].into()),
            _ => Ok(()),
        }
    }

    /// A flag that was given replaces the old one of that name. Other flags stay, as does a wrapper such as `op run
    /// --`. `--demo` is removed, because it would hide the hosts that are now being set up.
    fn merge_flags(&self, old: &[String]) -> Result<CommandLine, String> {
        let (mut words, old_flags) = match old.iter().position(|word| names_castellan(word)) {
            None if !old.is_empty() => {
                return Err(format!(
                    "its entry {:?} starts some other program; --reset replaces that command",
                    self.name
                ));
            }
            None | Some(0) => (vec![self.program.clone()], old.get(1..).unwrap_or_default()),
            Some(program) => (old[..=program].to_vec(), &old[program + 1..]),
        };
        let mut kept = if words.len() > 1 { words.clone() } else { Vec::new() };
        let mut unplaced: Vec<&Flag> = self.flags.iter().collect();
        for flag in &flags_of(old_flags) {
            if self.flags.iter().any(|given| name_of(given) == name_of(flag)) {
                words.extend(unplaced.extract_if(.., |given| name_of(given) == name_of(flag)).flatten().cloned());
            } else if !name_of(flag).is_some_and(|name| name == "--demo" || self.outdated.contains(&name)) {
                words.extend_from_slice(flag);
                kept.extend_from_slice(flag);
            }
        }
        words.extend(unplaced.into_iter().flatten().cloned());
        Ok(CommandLine { words, kept })
    }
}

fn flags_of(words: &[String]) -> Vec<Flag> {
    words.chunk_by(|_, next| !next.starts_with("--")).map(<[String]>::to_vec).collect()
}

pub fn name_of(flag: &[String]) -> Option<&str> {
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
    words.ok_or_else(|| "the command of Castellan's entry is not all strings; --reset replaces it".to_owned())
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
