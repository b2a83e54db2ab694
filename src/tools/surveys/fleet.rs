//! Which hosts a survey visits, as which accounts, and how many at once.

use std::collections::{BTreeSet, HashMap, HashSet};

use castellan_actors::{Assets, Code, Destination, Failure};
use castellan_policy::Target;
use castellan_terminal::koko::{Asset, fold_name};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::tools::groups::{belongs, find_group, learn_accounts_in};
use crate::tools::schema::{COMMA_SEPARATED, MAX_ACCOUNT_INDEX};
use crate::tools::{Context, echo, invalid_arguments};

const MAX_TARGETS: usize = 1_000;
const MAX_TARGET_CHARS: usize = 256;

#[derive(Deserialize, JsonSchema)]
pub struct FleetArguments {
    /// Up to 1000 asset names or addresses
    #[schemars(extend("format" = COMMA_SEPARATED))]
    targets: Option<Vec<String>>,
    /// Adds a configured asset group
    group: Option<String>,
    #[serde(flatten)]
    visit: VisitArguments,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct VisitArguments {
    #[schemars(range(min = 1, max = 64))]
    concurrency: Option<usize>,
    #[schemars(extend("additionalProperties" = {"type": "integer", "minimum": 0, "maximum": MAX_ACCOUNT_INDEX}))]
    account_by_target: Option<HashMap<String, u32>>,
}

pub(super) struct Fleet {
    pub destinations: Vec<Destination>,
    pub concurrency: usize,
    pub group: Option<String>,
    pub notes: Vec<String>,
    seen: HashSet<String>,
    accounts: HashMap<String, u32>,
}

impl Fleet {
    /// The call's `targets`, then the members of its `group`.
    pub async fn chosen(context: &Context, arguments: FleetArguments) -> Result<Self, Failure> {
        let mut fleet = Self::of(context, &arguments.targets.unwrap_or_default(), arguments.visit)?;
        if let Some(group) = arguments.group.as_deref().map(str::trim).filter(|group| !group.is_empty()) {
            fleet.add_group(context, group).await?;
        }
        match (fleet.len(), &fleet.group) {
            (0, None) => Err(Failure::new(Code::AssetNotFound, "give targets, a group, or both")),
            (0, Some(group)) => Err(Failure::new(Code::AssetNotFound, format!("no asset is in the group {group}"))),
            _ => Ok(fleet),
        }
    }

    /// `targets` without blanks and repeats.
    pub fn of(context: &Context, targets: &[String], arguments: VisitArguments) -> Result<Self, Failure> {
        let accounts = arguments.account_by_target.unwrap_or_default();
        let mut fleet = Self {
            destinations: Vec::new(),
            concurrency: arguments.concurrency.unwrap_or(context.config().batch_concurrency),
            group: None,
            notes: Vec::new(),
            seen: HashSet::new(),
            accounts: accounts.into_iter().map(|(target, index)| (target.trim().to_owned(), index)).collect(),
        };
        for target in targets.iter().map(|target| target.trim()).filter(|target| !target.is_empty()) {
            // Reports print targets as they are, one to a line.
            if target.chars().count() > MAX_TARGET_CHARS || target.contains(char::is_control) {
                let start = echo::start(target, 40);
                return Err(invalid_arguments(&format!(
                    "the target {start:?} has a control character or more than {MAX_TARGET_CHARS} characters"
                )));
            }
            fleet.add(target, &[target])?;
        }
        Ok(fleet)
    }

    pub fn len(&self) -> usize {
        self.destinations.len()
    }

    /// `names` are all the ways in which the caller may have named this host.
    fn add(&mut self, target: &str, names: &[&str]) -> Result<(), Failure> {
        if names.iter().any(|name| self.seen.contains(*name)) {
            return Ok(());
        }
        if self.len() == MAX_TARGETS {
            let message = format!("a survey takes at most {MAX_TARGETS} targets; nothing was run");
            return Err(Failure::new(Code::TooManyTargets, message).next("split it into several calls"));
        }
        let account_index = names.iter().find_map(|name| self.accounts.get(*name)).copied();
        self.seen.insert(target.to_owned());
        self.destinations.push(Destination { target: target.to_owned(), account_index });
        Ok(())
    }

    /// The caller's targets and account keys, by folded form, where that form fits exactly one of `assets`.
    fn spellings(&self, assets: &[Asset]) -> HashMap<String, Vec<String>> {
        let mut holders = HashMap::<String, usize>::new();
        for name in assets.iter().flat_map(names_of) {
            *holders.entry(fold_name(name)).or_default() += 1;
        }
        let mut spellings = HashMap::<String, Vec<String>>::new();
        for given in BTreeSet::from_iter(self.seen.iter().chain(self.accounts.keys())) {
            spellings.entry(fold_name(given)).or_default().push(given.clone());
        }
        spellings.retain(|folded, _| holders.get(folded) == Some(&1));
        spellings
    }

    async fn add_group(&mut self, context: &Context, name: &str) -> Result<(), Failure> {
        let group = &find_group(context, name)?;
        let Assets { mut listing, bastion_failure, ssh_failure, .. } =
            context.conversation.assets(&context.call, false, "p").await?;
        learn_accounts_in(context, group, &mut listing).await?;
        if let Some(failure) = bastion_failure.or(ssh_failure) {
            if !listing.assets.iter().any(|asset| belongs(asset, group)) {
                return Err(failure);
            }
            let code = failure.code.as_str();
            self.notes
                .push(format!("not every route could be listed ({code}), so {} may have more members", group.name));
        } else if !listing.complete {
            self.notes.push(format!("the bastion did not show every asset, so {} may have more members", group.name));
        }
        let mut holders = HashMap::<&str, usize>::new();
        for name in listing.assets.iter().flat_map(names_of) {
            *holders.entry(name).or_default() += 1;
        }
        let spellings = self.spellings(&listing.assets);
        let members = Vec::from_iter(listing.assets.iter().filter(|asset| belongs(asset, group)));
        if members.is_empty() {
            self.notes.push(format!("no asset is in the group {}, so only the targets were surveyed", group.name));
        }
        for asset in members {
            // An address or name that two assets share is ambiguous, so it cannot be the target.
            let mut unique: Vec<&str> = names_of(asset).filter(|name| holders.get(name) == Some(&1)).collect();
            unique.extend(
                names_of(asset).filter_map(|name| spellings.get(&fold_name(name))).flatten().map(String::as_str),
            );
            match unique.first() {
                Some(target) => self.add(target, &unique)?,
                None => self.add(&asset.name, &[&asset.name])?,
            }
        }
        self.group = Some(group.name.clone());
        Ok(())
    }
}

/// The targets that mean `asset`. The address comes first, unless as a target it would take another route.
fn names_of(asset: &Asset) -> impl Iterator<Item = &str> {
    let is_plain_asset = !Target::parse(&asset.name).is_direct() && !Target::parse(&asset.address).is_direct();
    let address = Some(asset.address.as_str()).filter(|address| is_plain_asset && *address != asset.name);
    address.into_iter().chain([asset.name.as_str()]).filter(|name| !name.is_empty())
}
