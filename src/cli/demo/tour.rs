//! `castellan demo`: one incident on the simulated shop, from the alert to the report.
//!
//! The server runs in this process, so the tour also works where the program cannot start itself, as under an emulator.

use std::process::ExitCode;

use castellan_actors::Style;
use castellan_demo::APP_CONFIG;
use futures::FutureExt;
use serde_json::{Value, json};

use super::guide::{Answer, Guide, Shown, quote, show};
use crate::cli::{Outcome, print, serve};
use crate::config::Flags;
use crate::history::Question;
use crate::history::export::Format;
use crate::server::Server;
use crate::tools::Reply;

const ODD_HOST: &str = "shop-web-2";
const HEALTH: &str = "curl -sS localhost:8080/health";

pub async fn tour() -> Outcome {
    let terminated = serve::termination()?.shared();
    let flags = Flags { practice: true, ..Flags::default() };
    let running = serve::start(&flags, true, |config| config.reply_within = None).await?;
    let server = &running.server;
    let console = server.start_console().await;
    let link = match &console {
        Some(console) => Some(console.view_link().await.url),
        None => None,
    };
    let outcome = tokio::select! {
        biased;
        () = terminated.clone() => Err("the demo was interrupted".into()),
        outcome = tell(server, link.as_deref()) => outcome,
    };
    if matches!(outcome, Ok(Ending::ConsoleStays)) {
        terminated.await;
    }
    if let Some(console) = console {
        console.stop().await;
    }
    server.shutdown().await;
    outcome.map(|_| ExitCode::SUCCESS)
}

enum Ending {
    Done,
    ConsoleStays,
}

async fn tell(server: &Server, console_link: Option<&str>) -> Shown<Ending> {
    let mut guide = Guide::new(server).await?;
    let console_link = console_link.filter(|_| guide.has_person);
    show(Style::Heading, "Castellan demo: one checkout in three is failing")?;
    print("The shop's hosts are simulated, and nothing here touches your machine.")?;
    print("The demo makes an agent's calls, and the lines behind │ are Castellan's answers.")?;
    console_link.iter().try_for_each(|link| print(format_args!("Watch in the console: {link}")))?;

    investigate(&mut guide).await?;
    repair(&mut guide).await?;
    report(&mut guide, server).await?;

    print("")?;
    show(Style::Heading, "Next")?;
    print("Let your own agent repair this shop:  castellan setup claude-code --practice --write")?;
    print("Follow the same incident by hand:     docs/incident.md, in the checkout or the archive")?;
    print("Connect your own hosts:               castellan init")?;
    let Some(link) = console_link else { return Ok(Ending::Done) };
    print(format_args!("\nThe console draws the shop and shows all of this until you press Ctrl+C:\n{link}"))?;
    Ok(Ending::ConsoleStays)
}

async fn investigate(guide: &mut Guide<'_>) -> Shown<()> {
    guide.step("See how the shop is built")?;
    guide.look("topology", json!({"hosts": ["@shop"]}), &["shop-lb", ODD_HOST, "shop-cache", "shop-db"]).await?;

    guide.step("Search the logs of all hosts: the errors lead to one of them")?;
    guide.look("logs", json!({"hosts": ["@shop"], "grep": "ERROR", "since": "15m"}), &["pool exhausted"]).await?;

    guide.step("Compare the settings: equal hosts are folded, and the password is masked")?;
    let compare = json!({"hosts": ["@storefront"], "command": format!("cat {APP_CONFIG}")});
    guide.look("run", compare, &[ODD_HOST, "pool_size = 2\n", "pool_size = 20", "******"]).await?;
    Ok(guide.pause().await?)
}

async fn repair(guide: &mut Guide<'_>) -> Shown<()> {
    guide.step("Try a pool of 200: its check will fail, and the change is rolled back")?;
    match guide.call("change", resize_pool(200)).await? {
        Answer::Given(reply) => {
            guide.require(outcome(&reply) == "rolled_back")?;
            check_health(guide, "pool exhausted (2 of 2").await?;
        }
        Answer::Refused => after_refusal(guide, "pool exhausted (2 of 2").await?,
    }
    guide.pause().await?;

    guide.step("Set it to 20, as on the other hosts: the check passes")?;
    let Answer::Given(fix) = guide.call("change", resize_pool(20)).await? else {
        return after_refusal(guide, "pool exhausted (2 of 2").await;
    };
    guide.require(outcome(&fix) == "applied")?;
    check_health(guide, "ok").await?;
    guide.pause().await?;

    guide.step("Any change can be taken back, even a good one")?;
    match guide.call("undo", json!({"changeId": fix.structured["changeId"]})).await? {
        Answer::Given(reply) => {
            guide.require(reply.succeeded())?;
            check_health(guide, "pool exhausted (2 of 2").await?;
            Ok(print("   The file is exactly as it was, and so the fault is back.")?)
        }
        Answer::Refused => after_refusal(guide, "ok").await,
    }
}

fn resize_pool(size: u32) -> Value {
    json!({
        "hosts": [ODD_HOST],
        "as": "root",
        "reason": "checkout fails because the pool has only 2 connections",
        "steps": [
            {"path": APP_CONFIG, "old": "pool_size = 2", "new": format!("pool_size = {size}")},
            {"run": "systemctl restart shop", "undo": "systemctl restart shop"},
        ],
        "check": "curl -sS --fail-with-body localhost:8080/health",
        "checkTimeout": 1,
    })
}

fn outcome(reply: &Reply) -> &Value {
    &reply.structured["hosts"][0]["outcome"]
}

async fn check_health(guide: &Guide<'_>, expected: &str) -> Shown<()> {
    let reply = guide.look("run", json!({"hosts": [ODD_HOST], "command": HEALTH}), &[]).await?;
    guide.require(reply.structured["hosts"][0]["output"].as_str().is_some_and(|output| output.starts_with(expected)))
}

async fn after_refusal(guide: &Guide<'_>, health: &str) -> Shown<()> {
    show(Style::Warning, "   You said no, so the host is as it was.")?;
    check_health(guide, health).await
}

async fn report(guide: &mut Guide<'_>, server: &Server) -> Shown<()> {
    guide.pause().await?;
    guide.step("Write the report from the audit log")?;
    show(Style::Remark, "   castellan report")?;
    let zone = server.config().time_zone.clone();
    let query = Question::default().query(&zone)?;
    let writing = server.records().read(move |snapshot, cancelled| {
        let (mut reader, mut markdown) = (snapshot.reader(), Vec::new());
        let found = reader.find(&query, &zone, cancelled)?;
        Format::Markdown.write(&mut markdown, &mut reader, &found, 0..found.len()).map(|()| markdown)
    });
    let report = String::from_utf8(writing.await?)?;
    let (summary, details) = report.split_once("\n## All requests").unwrap_or((&report, ""));
    quote(summary.lines().map(|line| Style::Plain.line(line.to_owned())))?;
    print(format_args!("   It goes on for {} lines, with every request, diff and output.", details.lines().count()))?;
    guide.require(details.contains(APP_CONFIG) && details.contains(" change on "))
}
