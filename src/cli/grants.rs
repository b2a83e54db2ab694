//! `castellan grants`: what people have allowed beyond one request. It needs no running server.

use std::time::Duration;

use castellan_policy::consent::{Approver, Decision, visible};
use castellan_system::user;

use super::{Outcome, exit_code, load_config, print, serve, warn};
use crate::config::Flags;
use crate::rules::listing::Listing;
use crate::rules::revoking;
use crate::store::grants::GrantStore;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// End grants or kept rules at once, in every process of this data directory
    #[command(long_flag = "revoke")]
    Revoke {
        #[arg(value_name = "ID", required_unless_present = "all")]
        ids: Vec<String>,
        /// Every grant; kept rules stay
        #[arg(long, conflicts_with = "ids")]
        all: bool,
    },
}

pub async fn grants(flags: &Flags, Arguments { json, command }: Arguments) -> Outcome {
    if let Some(Command::Revoke { ids, all }) = command {
        return revoke(flags, &ids, all).await;
    }
    let data_dir = load_config(flags)?.data_dir;
    let listing = Listing::read(&GrantStore::in_directory(&data_dir));
    listing.problems.iter().for_each(warn);
    if json {
        print(serde_json::to_string_pretty(&listing)?)?;
    } else if listing.grants.is_empty() && listing.rules.is_empty() {
        print(format_args!("no grant or kept rule is in force in the data directory {}", data_dir.display()))?;
    } else {
        describe(&listing)?;
    }
    Ok(exit_code(listing.problems.is_empty()))
}

fn describe(listing: &Listing) -> std::io::Result<()> {
    let saying = |comment: &Option<String>| comment.iter().map(|comment| format!(": {comment}")).collect::<String>();
    for grant in &listing.grants {
        let left = humantime::format_duration(Duration::from_secs(grant.expires_in_seconds));
        let (id, person, saying) = (&grant.id, &grant.person, saying(&grant.comment));
        print(format_args!("{id}  {left} left, from {person}{saying}\n  | {}\n  {}", grant.command, grant.terms()))?;
    }
    for rule in &listing.rules {
        let (id, person, saying) = (&rule.id, &rule.person, saying(&rule.comment));
        print(format_args!(
            "{id}  only reads, said {person} at {}{saying}\n  | {}\n  {}",
            rule.kept_at, rule.command, rule.rule
        ))?;
    }
    Ok(())
}

async fn revoke(flags: &Flags, ids: &[String], all: bool) -> Outcome {
    // For the audit. Nothing is dialled.
    let server = &serve::start(flags, false, |_| {}).await?.server;
    let decision = Decision { person: Some(user::name().to_owned()), ..Approver::Terminal.into() };
    let (mut revoked, mut complete) = (Vec::new(), true);
    if all {
        revoked = revoking::grants(server, |_| true, decision.clone(), "revoked").await?;
    }
    for typed in ids {
        let (kind, digits) = typed.trim().split_once('_').unwrap_or(("grt", typed.trim()));
        let id = format!("{}_{}", kind.to_ascii_lowercase(), digits.to_ascii_uppercase());
        match revoking::by_id(server, &id, decision.clone()).await {
            Ok(true) => revoked.push(id),
            failed => {
                let unknown =
                    || format!("no grant or kept rule {} is in force; `castellan grants` lists them", visible(typed));
                warn(failed.err().map_or_else(unknown, |failure| failure.message));
                complete = false;
            }
        }
    }
    server.shutdown().await;
    if all && revoked.is_empty() {
        print("no grant is in force")?;
    }
    revoked.iter().try_for_each(|id| print(format_args!("revoked {}", visible(id))))?;
    Ok(exit_code(complete))
}
