//! What is left for the user to do once the entry is there.

use castellan_policy::redact::Redactor;
use serde_json::Value;

use super::Server;
use super::clients::Client;
use super::entry::{self, CommandLine, Entry, NAME};
use crate::cli::{note, variable};
use crate::config::Toolset;

/// `file` is what the client's file held before.
pub fn give(entry: &Entry, line: &CommandLine, file: &Value, server: &Server) {
    let (client, old) = (entry.client, entry.find(file));
    if old["enabled"] == false || old["disabled"] == true {
        note("The entry is switched off in that file, and was left so.");
    }
    if !line.kept.is_empty() {
        note(format_args!(
            "Kept from the entry, where flags win over the configuration, until you run setup with --reset: {}",
            Redactor::default().redact(&line.kept.join(" "))
        ));
    }
    let has_old_names = server.config.has(Toolset::Jumpserver);
    if has_old_names
        && !old.is_null()
        && !line.words.iter().any(|word| word.starts_with("--toolsets"))
        && server.has_own_hosts
    {
        note("The entry still offers the `jumpserver` tools. --toolsets fleet gives it those that can also repair.");
    }
    for name in entry::predecessors(client, file) {
        let tools = match has_old_names {
            true => ", whose tools have the same names",
            false => ", whose tools' names you can keep with --toolsets jumpserver",
        };
        note(format_args!(
            "The entry {name} still starts jumpserver-mcp{tools}. Move its variables to the entry {NAME:?} and \
             remove it; `castellan import` brings over its data."
        ));
    }
    about_variables(client, entry::environment(client, old), server);
    if server.has_own_hosts {
        about_hosts(client, line, server);
    }
}

fn about_variables(client: Client, in_entry: &Value, Server { variables, .. }: &Server) {
    let own = variables.secrets.iter().chain(&variables.settings).map(String::as_str);
    let set_only_here = Vec::from_iter(own.filter(|name| variable(name).is_some() && in_entry.get(name).is_none()));
    if !client.runs_in_a_terminal() && !set_only_here.is_empty() {
        note(format_args!(
            "{} may not see this shell's variables. Add those it needs to the entry's \"env\": {}.",
            client.name(),
            set_only_here.join(", ")
        ));
    }
    // A password that arrives changed costs a failed login.
    let is_mangled =
        |name: &&String| client == Client::Gemini && variable(name).is_some_and(|value| value.contains('$'));
    for name in variables.secrets.iter().filter(is_mangled) {
        note(format_args!(
            "Gemini CLI takes the $ in the value of {name} for another variable, so the secret would arrive changed. \
             Keep it in the keychain instead: see `castellan keychain --help`."
        ));
    }
}

fn about_hosts(client: Client, line: &CommandLine, Server { config, variables, .. }: &Server) {
    if config.has_no_hosts() && config.needs_hosts() {
        note("No hosts are configured yet.");
        config.ways_to_add_hosts().iter().for_each(|way| note(format_args!("  {way}")));
        if matches!(client, Client::Codex | Client::Gemini) {
            note(format_args!("Then run this again, so that {} passes on the variables they need.", client.name()));
        }
        return;
    }
    // The name is repeated only if it is known not to be a pasted secret.
    if let Some(name) = config.missing_secret_variable().filter(|name| variables.secrets.contains(*name)) {
        let secret = if config.api.url.is_some() { "API's secret" } else { "bastion's password" };
        let command = config.keychain_slot().map_or("castellan keychain set".to_owned(), |slot| slot.command());
        note(format_args!("The {secret} is never written to the entry: run `{command}`, or set {name}."));
    }
    let changes_checks = |word: &String| word.starts_with("--") && !word.starts_with("--toolsets");
    let flags = if line.own_words().iter().any(changes_checks) { ", given the same flags," } else { "" };
    note(format_args!("Settings go in {}. `castellan doctor`{flags} checks them.", config.file_hint.display()));
}
