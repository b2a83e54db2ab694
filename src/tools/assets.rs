//! The asset list, with its filter and groups.

use std::fmt::Write;

use castellan_actors::Assets;
use castellan_actors::{Code, Failure};
use castellan_system::blocking;
use castellan_terminal::koko::Asset;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::reply::{error_json, nested_error};
use super::{Context, Reply};
use crate::config::{AssetGroup, Config};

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
    let group = group.map(|name| find_group(context.config(), name).cloned()).transpose()?;

    let refresh = arguments.refresh == Some(true);
    let mut description = String::from(if refresh { "p (refresh)" } else { "p" });
    description.extend(filter.as_ref().map(|filter| format!(" (filter={filter})")));
    let listed = context.conversation.assets(&context.call, refresh, &description).await?;
    let with_raw_text = arguments.include_raw_text == Some(true);
    let rendering = blocking::run(move |_| {
        let reply = answer(&context, &listed, filter.as_deref(), group.as_ref(), with_raw_text);
        (context, reply)
    });
    let (context, reply) = rendering.await;
    Ok(context.within_limits(reply, "assets", "assets").await)
}

fn answer(
    context: &Context,
    listed: &Assets,
    filter: Option<&str>,
    group: Option<&AssetGroup>,
    with_raw_text: bool,
) -> Reply {
    let listing = &listed.listing;
    let in_group: Vec<&Asset> =
        listing.assets.iter().filter(|asset| group.is_none_or(|group| belongs(asset, group))).collect();
    // Comments are free text, and people do keep passwords in them. Mask first, so that the filter cannot probe them.
    let redactor = &context.conversation.settings().redactor;
    let masked = in_group.iter().map(|&asset| Asset {
        comment: asset.comment.as_deref().map(|comment| redactor.redact_output(comment).into_owned()),
        ..asset.clone()
    });
    let shown: Vec<Asset> = masked.filter(|asset| filter.is_none_or(|filter| asset.matches_filter(filter))).collect();

    let mut text = String::from("ok");
    text.extend(filter.map(|filter| format!(" filter={filter}")));
    text.extend(group.map(|group| format!(" group={} groupMatched={}", group.name, in_group.len())));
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
        "groupMatched": group.map(|_| in_group.len()),
        "reportedTotal": listing.reported_total,
        "complete": listing.complete,
        "cached": listed.cached,
        "assets": rows.collect::<Value>(),
    });
    for (key, _, error) in missing.into_iter().flatten() {
        structured[key] = error.into();
    }
    if with_raw_text {
        let raw_text = redactor.redact_output(&listing.raw_text);
        text.extend(context.cap.map(|_| format!("\n--- rawText ---\n{raw_text}")));
        structured["rawText"] = raw_text.into();
    }
    Reply::new(text, structured)
}

fn row(asset: &Asset) -> String {
    let cells =
        [Some(&asset.address), Some(&asset.name), asset.platform.as_ref(), asset.node.as_ref(), asset.comment.as_ref()];
    cells.into_iter().flatten().map(String::as_str).filter(|cell| !cell.is_empty()).collect::<Vec<_>>().join("  ")
}

pub(super) fn find_group<'a>(config: &'a Config, name: &str) -> Result<&'a AssetGroup, Failure> {
    config.asset_groups.iter().find(|group| group.name.to_lowercase() == name.to_lowercase()).ok_or_else(|| {
        let known: Vec<&str> = config.asset_groups.iter().map(|group| group.name.as_str()).collect();
        let known = if known.is_empty() {
            "none is configured under assetGroups".to_owned()
        } else {
            format!("known: {}", known.join(", "))
        };
        Failure::new(Code::InvalidGroup, format!("there is no asset group {name:?}; {known}"))
    })
}

pub(super) fn belongs(asset: &Asset, group: &AssetGroup) -> bool {
    group.keywords.iter().any(|keyword| asset.matches_filter(keyword))
}
