//! The asset list, with its filter and groups.

use std::fmt::Write;

use castellan_actors::{Assets, Failure};
use castellan_system::blocking;
use castellan_terminal::koko::Asset;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::groups::{belongs, find_group, fits_filter, learn_accounts_in, show_accounts};
use super::reply::{error_json, nested_error};
use super::{Context, Reply};
use crate::config::AssetGroup;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Arguments {
    /// Substring of name, address, platform, node or comment
    filter: Option<String>,
    /// A configured asset group
    group: Option<String>,
    /// Skip the cache
    refresh: Option<bool>,
    include_raw_text: Option<bool>,
}

pub async fn assets(context: Context, arguments: Arguments) -> Result<Reply, Failure> {
    let filter = arguments.filter.as_deref().map(str::trim).filter(|filter| !filter.is_empty()).map(str::to_owned);
    let group = arguments.group.as_deref().map(str::trim).filter(|group| !group.is_empty());
    let group = group.map(|name| find_group(&context, name)).transpose()?;

    let refresh = arguments.refresh == Some(true);
    let mut description = String::from(if refresh { "p (refresh)" } else { "p" });
    description.extend(filter.as_ref().map(|filter| format!(" (filter={filter})")));
    let mut listed = context.conversation.assets(&context.call, refresh, &description).await?;
    if let Some(group) = &group {
        learn_accounts_in(&context, group, &mut listed.listing).await?;
    }
    let choosing = blocking::run(move |_| {
        let chosen = choose(&context, &listed.listing.assets, filter, group);
        (context, listed, chosen)
    });
    let (context, listed, mut chosen) = choosing.await;
    show_accounts(&context, &mut chosen.shown).await;
    let with_raw_text = arguments.include_raw_text == Some(true);
    let rendering = blocking::run(move |_| {
        let reply = answer(&context, &listed, &chosen, with_raw_text);
        (context, reply)
    });
    let (context, reply) = rendering.await;
    Ok(context.within_limits(reply, "assets", "assets").await)
}

/// The rows that the group and the filter leave.
struct Chosen {
    filter: Option<String>,
    group: Option<AssetGroup>,
    in_group: usize,
    shown: Vec<Asset>,
}

fn choose(context: &Context, assets: &[Asset], filter: Option<String>, group: Option<AssetGroup>) -> Chosen {
    let in_group =
        Vec::from_iter(assets.iter().filter(|asset| group.as_ref().is_none_or(|group| belongs(asset, group))));
    // Comments are free text, and people do keep passwords in them. Mask first, so that the filter cannot probe them.
    let redactor = &context.conversation.settings().redactor;
    let masked = in_group.iter().map(|&asset| Asset {
        comment: asset.comment.as_deref().map(|comment| redactor.redact_output(comment).into_owned()),
        ..asset.clone()
    });
    let shown = masked.filter(|asset| filter.as_ref().is_none_or(|filter| fits_filter(asset, filter))).collect();
    Chosen { filter, group, in_group: in_group.len(), shown }
}

fn answer(context: &Context, listed: &Assets, chosen: &Chosen, with_raw_text: bool) -> Reply {
    let Chosen { filter, group, in_group, shown } = chosen;
    let (listing, filter, group) = (&listed.listing, filter.as_deref(), group.as_ref());
    let mut text = String::from("ok");
    text.extend(filter.map(|filter| format!(" filter={filter}")));
    text.extend(group.map(|group| format!(" group={} groupMatched={}", group.name, in_group)));
    let _ = write!(text, " count={}", shown.len());
    let missing =
        [("bastionError", "bastion's assets", &listed.bastion_failure), ("sshError", "SSH hosts", &listed.ssh_failure)];
    let missing =
        missing.map(|(key, what, failure)| Some((key, what, error_json(&context.conversation, failure.as_ref()?))));
    for (_, what, error) in missing.iter().flatten() {
        let _ = write!(text, "\nnote: the {what} are missing from this list: {}", nested_error(error));
    }
    if !listing.complete && listed.bastion_failure.is_none() {
        text.push_str("\nnote: the bastion did not show every asset, so this list is partial");
    }
    let capture = if listing.complete { "complete" } else { "partial" };
    text.extend(
        listing.reported_total.map(|total| format!("\nKoKo footer: reportedTotal={total} (capture {capture})")),
    );
    let gate = context.conversation.settings().gate();
    let in_scope = |asset: &Asset| gate.scope.check_asset(&asset.name, &asset.address).is_ok();
    let refused: Vec<&str> = shown.iter().filter(|asset| !in_scope(asset)).map(|asset| asset.name.as_str()).collect();
    text.extend(shown.iter().map(|asset| format!("\n{}", row(asset))));
    if !refused.is_empty() {
        let _ = write!(text, "\nnote: out of scope, so every call on them is refused: {}", refused.join(", "));
    }
    text.extend(shown.is_empty().then_some("\n(no matching assets)"));

    let rows = shown.iter().map(|asset| {
        let Asset { name, address, platform, node, comment, .. } = asset;
        let mut row = json!({"name": name, "ip": address, "platform": platform, "node": node, "comment": comment});
        for (name, texts) in api_columns(asset) {
            row[name] = texts.into();
        }
        if !in_scope(asset) {
            row["denied"] = true.into();
        }
        row
    });
    let mut structured = json!({
        "ok": true,
        "count": shown.len(),
        "filter": filter,
        "group": group.map(|group| &group.name),
        "groupMatched": group.map(|_| in_group),
        "reportedTotal": listing.reported_total,
        "complete": listing.complete,
        "cached": listed.cached,
        "assets": rows.collect::<Value>(),
    });
    for (key, _, error) in missing.into_iter().flatten() {
        structured[key] = error.into();
    }
    if with_raw_text {
        let raw_text = context.conversation.settings().redactor.redact_output(&listing.raw_text);
        text.extend(context.cap.map(|_| format!("\n--- rawText ---\n{raw_text}")));
        structured["rawText"] = raw_text.into();
    }
    Reply::new(text, structured)
}

fn row(asset: &Asset) -> String {
    let cells =
        [Some(&asset.address), Some(&asset.name), asset.platform.as_ref(), asset.node.as_ref(), asset.comment.as_ref()];
    let cells = cells.into_iter().flatten().filter(|cell| !cell.is_empty()).cloned();
    let columns = api_columns(asset).map(|(name, texts)| format!("{name}: {}", texts.join(", ")));
    Vec::from_iter(cells.chain(columns)).join("  ")
}

/// The nodes, labels and accounts that it has, if it came from the API. An account is given as `account` takes it.
pub(super) fn api_columns(asset: &Asset) -> impl Iterator<Item = (&'static str, Vec<String>)> {
    let columns = asset.api.iter().flat_map(|api| {
        let accounts = api.accounts.iter().flatten().map(|account| account.name.clone()).collect();
        [("nodes", api.nodes.clone()), ("labels", api.labels.clone()), ("accounts", accounts)]
    });
    columns.filter(|(_, texts)| !texts.is_empty())
}
