//! Asset groups: the configured ones, and those that a caller spells out from nodes, labels and accounts.

use std::sync::Arc;

use castellan_actors::{Code, Failure};
use castellan_policy::wildcard::Syntax;
use castellan_terminal::koko::{ApiFields, Asset, Listing};

use super::Context;
use crate::config::AssetGroup;

/// A short list shows each asset's accounts, which take a request each.
const MAX_ROWS_WITH_ACCOUNTS: usize = 20;

/// A configured group, or conditions such as `node:prod&label:role=web`.
pub fn find_group(context: &Context, name: &str) -> Result<AssetGroup, Failure> {
    let groups = &context.config().asset_groups;
    let configured = groups.iter().find(|group| group.name.to_lowercase() == name.to_lowercase());
    let has_api = context.conversation.settings().bastion.api().is_some();
    let Some(group) = configured.cloned().or_else(|| spelt_out(name)) else {
        let known = match Vec::from_iter(groups.iter().map(|group| group.name.as_str())).join(", ") {
            known if known.is_empty() => "none is configured under assetGroups".to_owned(),
            known => format!("known: {known}"),
        };
        let failure = Failure::new(Code::InvalidGroup, format!("there is no asset group {name:?}; {known}"));
        let forms = "node:PATH, label:NAME=VALUE and account:NAME are groups too, and & joins them";
        return Err(if has_api { failure.next(forms) } else { failure });
    };
    if needs_api(&group) && !has_api {
        let message =
            format!("the group {name:?} goes by nodes, labels or accounts, which only the bastion's API gives");
        return Err(Failure::new(Code::InvalidGroup, message).next("tell the user, who can set `api.url`"));
    }
    Ok(group)
}

fn spelt_out(name: &str) -> Option<AssetGroup> {
    let mut conditions: Vec<(&str, String)> = Vec::new();
    for part in name.split('&') {
        let condition = part.trim_start().trim_start_matches('@').split_once(':');
        match condition.filter(|(kind, _)| ["node", "label", "account"].contains(kind)) {
            Some((kind, value)) => conditions.push((kind, value.to_owned())),
            // As in `node:R&D`.
            None => conditions.last_mut()?.1.extend(["&", part]),
        }
    }
    let groups = conditions.into_iter().map(|(kind, value)| {
        let (list, none) = (vec![value.trim().to_owned()], AssetGroup::default());
        (!value.trim().is_empty()).then_some(match kind {
            "node" => AssetGroup { nodes: list, ..none },
            "label" => AssetGroup { labels: list, ..none },
            _ => AssetGroup { accounts: list, ..none },
        })
    });
    let mut groups: Vec<AssetGroup> = groups.collect::<Option<_>>()?;
    let also = groups.split_off(1);
    Some(AssetGroup { name: name.to_owned(), also, ..groups.pop()? })
}

fn needs_api(group: &AssetGroup) -> bool {
    !(group.nodes.is_empty() && group.labels.is_empty() && group.accounts.is_empty())
}

fn needs_accounts(group: &AssetGroup) -> bool {
    !group.accounts.is_empty() || group.also.iter().any(needs_accounts)
}

/// Asks for the accounts of those assets whose membership depends on them. It must come before [`belongs`].
pub async fn learn_accounts(context: &Context, group: &AssetGroup, assets: &mut [Asset]) -> Result<(), Failure> {
    if !needs_accounts(group) {
        return Ok(());
    }
    let candidates = assets.iter_mut().filter(|asset| fits(asset, group, true)).collect();
    context.conversation.add_accounts(&context.call, candidates).await
}

/// The same for a listing that others share, which is copied only if it has to change.
pub async fn learn_accounts_in(
    context: &Context,
    group: &AssetGroup,
    listing: &mut Arc<Listing>,
) -> Result<(), Failure> {
    if !needs_accounts(group) {
        return Ok(());
    }
    learn_accounts(context, group, &mut Arc::make_mut(listing).assets).await
}

/// Adds the accounts to a short list. They only inform, so a failure leaves them out.
pub async fn show_accounts(context: &Context, shown: &mut [Asset]) {
    if shown.len() <= MAX_ROWS_WITH_ACCOUNTS {
        let _ = context.conversation.add_accounts(&context.call, shown.iter_mut().collect()).await;
    }
}

pub fn belongs(asset: &Asset, group: &AssetGroup) -> bool {
    fits(asset, group, false)
}

/// Each list that the group has must hold an entry that fits. `if_unknown` stands in for accounts that are not known.
fn fits(asset: &Asset, group: &AssetGroup, if_unknown: bool) -> bool {
    let any = |list: &[String], fits: &dyn Fn(&str) -> bool| list.is_empty() || list.iter().any(|entry| fits(entry));
    let by_api = |api: &ApiFields| {
        let has_account = |wanted: &str| {
            let Some(accounts) = &api.accounts else { return if_unknown };
            accounts.iter().any(|account| like(wanted, &account.name) || like(wanted, &account.username))
        };
        any(&group.nodes, &|wanted| api.nodes.iter().any(|path| is_within(path, wanted)))
            && any(&group.labels, &|wanted| api.labels.iter().any(|label| is_label(label, wanted)))
            && any(&group.accounts, &has_account)
    };
    any(&group.keywords, &|keyword| asset.matches_filter(keyword))
        && if needs_api(group) { asset.api.as_deref().is_some_and(by_api) } else { !group.keywords.is_empty() }
        && group.also.iter().all(|further| fits(asset, further, if_unknown))
}

/// A filter looks at nodes and labels too. A group's keywords do not, so that turning the API on adds no member.
pub fn fits_filter(asset: &Asset, filter: &str) -> bool {
    let wanted = filter.trim().to_lowercase();
    let mut texts = asset.api.iter().flat_map(|api| api.nodes.iter().chain(&api.labels));
    asset.matches_filter(filter) || texts.any(|text| text.to_lowercase().contains(&wanted))
}

/// Whether `wanted` is the node at `path` or one above it: from the root if it starts with `/`, else by its last parts.
fn is_within(path: &str, wanted: &str) -> bool {
    let (path, anchor) = (format!("/{}/", path.trim_matches('/')), if wanted.starts_with('/') { "" } else { "*" });
    like(&format!("{anchor}/{}/*", wanted.trim_matches('/')), &path)
}

/// `wanted` is `name=value`, `name:value` as JumpServer shows it, or a name alone.
fn is_label(label: &str, wanted: &str) -> bool {
    match wanted.split_once(['=', ':']) {
        Some((name, value)) => like(&format!("{}={}", name.trim(), value.trim()), label),
        None => like(&format!("{wanted}=*"), label),
    }
}

fn like(pattern: &str, text: &str) -> bool {
    Syntax::OpenSsh.matches(&pattern.to_lowercase(), &text.to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_takes_in_what_is_below_it_and_no_node_that_only_starts_like_it() {
        for (wanted, is_in) in [
            ("/Default/prod", true),
            ("/default/prod/web/", true),
            ("prod", true),
            ("prod/web", true),
            ("pr*", true),
            ("/prod", false),
            ("pro", false),
            ("eb", false),
            ("/Default/web", false),
        ] {
            assert_eq!(is_within("/Default/prod/web", wanted), is_in, "{wanted}");
        }
        assert!(!is_within("/Default/preprod", "prod") && !is_within("/Default/production", "/Default/prod"));
    }

    #[test]
    fn every_condition_that_is_joined_must_hold() {
        let api = ApiFields {
            labels: vec!["env=prod".into(), "team=ops:a".into(), "unit=R&D".into()],
            ..ApiFields::default()
        };
        let asset = Asset { api: Some(Box::new(api)), ..Asset::default() };
        for (name, is_in) in [
            ("label:env=prod", true),
            ("label:env:prod", true),
            ("label:env", true),
            ("label:team:ops:a & label:env=p*", true),
            ("label:unit=R&D&@label:env", true),
            ("label:env=prod&lable:unit", false),
            ("label:env=pro", false),
            ("label:prod", false),
            ("label:env=prod&label:team=dev", false),
            ("label:env=prod&node:web", false),
            ("label:env=prod&account:root", false),
        ] {
            assert_eq!(belongs(&asset, &spelt_out(name).unwrap()), is_in, "{name}");
        }
        assert!(["web", "node:", "node:a&label:", "zone:a"].iter().all(|name| spelt_out(name).is_none()));
        assert!(!belongs(&Asset::default(), &spelt_out("label:*").unwrap()));
    }
}
