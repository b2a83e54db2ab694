//! `hosts`: what can be reached, and under which rules.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Write;

use castellan_actors::Failure;
use castellan_policy::PermissionMode;
use castellan_policy::consent::visible;
use castellan_policy::gate::Gate;
use castellan_policy::policies::ModeInForce;
use castellan_terminal::koko::Asset;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::answer::{Limit, in_own_words};
use super::patterns::{Known, nothing_configured, route_of};
use crate::tools::assets::api_columns;
use crate::tools::groups::{belongs, fits_filter, show_accounts};
use crate::tools::reply::{error_json, nested_error, present_fields};
use crate::tools::{Context, Permission, Reply, console, echo};

const MAX_COMMENT_CHARS: usize = 80;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// Part of a name, address or comment; a glob; or @group
    #[serde(rename = "match")]
    filter: Option<String>,
    /// Ask the bastion again
    refresh: Option<bool>,
}

pub async fn hosts(context: Context, Arguments { filter, refresh }: Arguments) -> Result<Reply, Failure> {
    if let Some(failure) = nothing_configured(&context) {
        return Err(failure);
    }
    let mut known = Known::list(&context, refresh == Some(true)).await?;
    // People keep passwords in comments. Masked first, so that the filter cannot probe them.
    let redactor = &context.conversation.settings().redactor;
    for comment in known.assets.iter_mut().filter_map(|asset| asset.comment.as_mut()) {
        *comment = redactor.redact_output(comment).into_owned();
    }
    let shown: Vec<&Asset> = match filter.as_deref().map(str::trim).filter(|filter| !filter.is_empty()) {
        Some(pattern) if pattern.starts_with('@') || pattern.contains(['*', '?']) => {
            known.prepare_for(&context, pattern).await?;
            known.matching(&context, pattern)?
        }
        Some(part) => known.assets.iter().filter(|asset| fits_filter(asset, part)).collect(),
        None => known.assets.iter().collect(),
    };
    let mut shown = Vec::from_iter(shown.into_iter().cloned());
    show_accounts(&context, &mut shown).await;
    let gate = context.conversation.settings().gate();
    let rows: Vec<Value> = shown.iter().map(|asset| row(&context, &gate, &known, asset)).collect();
    let notes = notes(&context, &known, &shown).await;
    let link = match console::shown_to(&context.server, &context.conversation) {
        Ok(console) => Some(console.view_link().await).filter(|link| !link.has_expired()).map(|link| link.url),
        Err(_) => None,
    };

    let (ModeInForce { mode, source }, has_policies) = (&gate.modes.general, !gate.modes.policies.is_empty());
    let mut heading = format!("{} host(s).", rows.len());
    if has_policies {
        let modes = BTreeSet::from_iter(shown.iter().map(|asset| gate.modes.of(&asset.name, &asset.address).mode));
        heading.extend(modes.into_iter().map(|mode| format!("\n{mode}: {}", meaning(&gate, mode))));
    } else {
        let _ = write!(heading, " Mode {mode}: {} (from {source})", meaning(&gate, *mode));
    }
    heading.extend(link.iter().map(|url| format!("\nconsole, for the user to watch and stop: {url}")));
    let folders = context.config().files.transfer_dirs.iter().filter(|_| context.grants.holds(Permission::Execute));
    heading.extend(folders.map(|folder| format!("\nfolder for localPath: {}", visible(&folder.to_string_lossy()))));
    heading.extend(notes.iter().map(|note| format!("\nnote: {note}")));
    let lines: Vec<String> = rows.iter().map(|row| line(row, has_policies)).collect();
    let limit = Limit::of(&context);
    let (_, text) = limit.largest(lines.len().min(limit.chars), |count| {
        let mut text = [&heading].into_iter().chain(&lines[..count]).map(String::as_str).collect::<Vec<_>>().join("\n");
        if count < lines.len() {
            let _ = write!(text, "\n{} more are not shown; narrow the list with `match`", lines.len() - count);
        }
        text
    });
    Ok(Reply::new(
        text,
        json!({"ok": true, "mode": mode, "modeSource": source.to_string(), "consoleUrl": link, "notes": notes, "hosts": rows}),
    ))
}

fn meaning(gate: &Gate, mode: PermissionMode) -> &'static str {
    match mode {
        PermissionMode::ReadOnly if gate.privileged_read_in_read_only => {
            "reads run, also as another user; changes are blocked"
        }
        PermissionMode::ReadOnly => "plain reads run; changes and other users are blocked",
        PermissionMode::Auto => "reads run; changes wait for a person's approval",
        PermissionMode::FullAccess => "changes run; unknown and dangerous commands wait for a person's approval",
    }
}

fn row(context: &Context, gate: &Gate, known: &Known, asset: &Asset) -> Value {
    let (config, ModeInForce { mode, source }) = (context.config(), gate.modes.of(&asset.name, &asset.address));
    let groups: Vec<_> =
        config.asset_groups.iter().filter(|group| belongs(asset, group)).map(|group| &group.name).collect();
    let mut row = json!({
        "host": known.names_of(asset).0, "ok": gate.scope.check_asset(&asset.name, &asset.address).is_ok(),
        "route": route_of(&asset.name), "address": Some(&asset.address).filter(|address| !address.is_empty()),
        "groups": groups, "mode": mode, "modeSource": source.to_string(), "comment": asset.comment,
    });
    for (name, texts) in api_columns(asset) {
        row[name] = texts.into();
    }
    // Assets that share a name go by something else, so the name is told beside it.
    if asset.api.is_some() && !row["host"].as_str().is_some_and(|host| host.ends_with(&asset.name)) {
        row["sharedName"] = format!("{} in {}", asset.name, asset.node.as_deref().unwrap_or_default()).into();
    }
    present_fields(row).collect()
}

fn line(row: &Value, with_mode: bool) -> String {
    let mut cells: Vec<String> = ["host", "address", "route", "sharedName"]
        .into_iter()
        .filter_map(|name| row[name].as_str())
        .map(str::to_owned)
        .collect();
    cells.dedup();
    let texts = |name: &str| row[name].as_array().into_iter().flatten().filter_map(Value::as_str);
    cells.extend(texts("groups").map(|name| format!("@{name}")));
    for (column, kind) in [("nodes", "node"), ("labels", "label"), ("accounts", "account")] {
        cells.extend(texts(column).map(|text| format!("@{kind}:{text}")));
    }
    let mode = row["mode"].as_str().zip(row["modeSource"].as_str()).filter(|_| with_mode && row["ok"] == true);
    cells.extend(mode.map(|(mode, source)| format!("{mode} from {source}")));
    cells.extend((row["ok"] == false).then(|| "OUT OF SCOPE".to_owned()));
    cells.extend(row["comment"].as_str().map(|comment| format!("# {}", echo::start(comment, MAX_COMMENT_CHARS))));
    visible(&cells.join("  "))
}

/// What the configuration lacks, and what could not be listed.
async fn notes(context: &Context, known: &Known, shown: &[Asset]) -> Vec<String> {
    let gap = |failure: &Failure| nested_error(&error_json(&context.conversation, &in_own_words(failure.clone())));
    let mut notes: Vec<String> =
        known.gaps.iter().map(|failure| format!("some hosts are missing: {}", gap(failure))).collect();
    notes.extend(context.server.changes().unfinished().await);
    notes.extend(context.server.problems());
    let settings = context.conversation.settings();
    notes.extend(shown.iter().find_map(|asset| settings.gate().modes.missed_alias(&asset.name, &asset.address)));
    notes.extend(idle_policies(&settings.gate(), known));
    let routes: HashSet<_> = shown.iter().map(|asset| route_of(&asset.name)).collect();
    if settings.other_user.source.is_some() && !settings.other_user.through_bastion && routes.contains("bastion") {
        notes.push(
            "behind the bastion a person is asked for sudo's password, as `become.throughBastion` is off".to_owned(),
        );
    }
    if !settings.ssh.hosts.is_empty() && known.assets.iter().all(|asset| route_of(&asset.name) != "ssh") {
        notes.push(
            "no Host of the SSH configuration fits `ssh.hosts`; one that only a wildcard covers is reached as ssh:NAME"
                .to_owned(),
        );
    }
    notes.extend(console::trouble(context).await.map(|trouble| {
        trouble.replace("jumpserver_console_rotate_token gives a new one", "the user gets one with `castellan console`")
    }));
    notes
}

/// A misspelt entry leaves its hosts in the general mode.
fn idle_policies(gate: &Gate, known: &Known) -> Option<String> {
    const MAX_NAMED: usize = 10;
    let hosts = Vec::from_iter(known.assets.iter().map(|asset| (asset.name.as_str(), asset.address.as_str())));
    let idle = gate.modes.coverage(&hosts).into_iter().filter(|one| one.matches.is_empty()).take(MAX_NAMED);
    let entries = Vec::from_iter(idle.map(|one| format!("{:?}", one.entry))).join(", ");
    (!entries.is_empty() && known.gaps.is_empty()).then(|| format!("in `policies`, no listed host fits {entries}"))
}
