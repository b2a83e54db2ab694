//! `castellan demo`: an MCP client starts `castellan --demo` and looks into a failing checkout.

use std::io::IsTerminal;
use std::process::ExitCode;
use std::time::Instant;

use serde_json::{Value, json};

use crate::cli::{Outcome, print, serve};
use crate::mcp::client::Client;

struct Step {
    title: &'static str,
    tool: &'static str,
    arguments: Value,
    /// The code that the step is there to show, if it is not meant to succeed.
    code: Option<&'static str>,
}

fn steps() -> Vec<Step> {
    let step = |title, tool, arguments, code| Step { title, tool, arguments, code };
    vec![
        step("Checkout is failing. Which hosts are there?", "jumpserver_assets", json!({}), None),
        step("Survey the storefront, all hosts at once", "jumpserver_inspect", json!({"group": "storefront"}), None),
        step(
            "Compare their settings: one host is the odd one",
            "jumpserver_compare",
            json!({"targets": ["shop-web-1", "shop-web-2", "shop-web-3"], "command": "cat shop/app.conf"}),
            None,
        ),
        step(
            "The team's runbook gives a verdict on each",
            "jumpserver_profile_run",
            json!({"runbook": "checkout", "group": "storefront"}),
            None,
        ),
        step("Enter it; its identity is verified first", "jumpserver_enter", json!({"target": "shop-web-2"}), None),
        step(
            "Read its log; the secret in it is masked",
            "jumpserver_exec",
            json!({"command": "grep ERROR shop/app.log"}),
            None,
        ),
        step(
            "The database has two accounts, and none is chosen for you",
            "jumpserver_run",
            json!({"target": "shop-db", "command": "cat db/status"}),
            Some("ACCOUNT_SELECTION_REQUIRED"),
        ),
        step(
            "Choose one: the database is healthy",
            "jumpserver_run",
            json!({"target": "shop-db", "command": "cat db/status", "accountIndex": 2}),
            None,
        ),
        step(
            "A write is refused in READ_ONLY mode",
            "jumpserver_run",
            json!({"target": "shop-web-2", "command": "sed -i 's/pool_size = 2/pool_size = 20/' shop/app.conf"}),
            Some("COMMAND_BLOCKED"),
        ),
        step(
            "An unreachable host is reported once, not retried",
            "jumpserver_run",
            json!({"target": "shop-legacy", "command": "uptime"}),
            Some("ASSET_UNREACHABLE"),
        ),
        step("All of it is in the audit trail", "jumpserver_audit", json!({"limit": 5}), None),
    ]
}

pub async fn tour() -> Outcome {
    let program = std::env::current_exe()?;
    let mut server = tokio::process::Command::new(&program);
    server.arg("--demo").env_clear().envs(std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "TMPDIR"));
    let client = Client::start(server).await?;
    let colour = crate::cli::paint::has_colour(&std::io::stdout());
    let styled = |code: &str, text: String| if colour { format!("\x1b[{code}m{text}\x1b[0m") } else { text };

    print(styled("1", "Castellan demo".to_owned()))?;
    print(format_args!(
        "An MCP client is talking to Castellan ({} tools), which talks SSH to a built-in bastion on loopback.\n\
         Its hosts are real shells on this machine, so the mode is READ_ONLY.",
        client.tool_count().await?
    ))?;
    let status = client.call("jumpserver_status", &json!({})).await?;
    let console = status.structured["consoleUrl"].as_str().map(|url| styled("1", format!("Live console: {url}")));
    console.iter().try_for_each(print)?;
    for (Step { title, tool, arguments, code }, number) in steps().into_iter().zip(1..) {
        let began = Instant::now();
        let reply = client.call(tool, &arguments).await?;
        print(styled("1;36", format!("\n{number}. {title}")))?;
        print(styled("2", format!("   {tool} {arguments}  ({} ms)", began.elapsed().as_millis())))?;
        // The hint is meant for a model, and the link is on the screen already.
        let hint = reply.structured["consoleHint"].as_str().unwrap_or_default();
        for line in reply.text.strip_prefix(hint).unwrap_or(&reply.text).trim_start_matches('\n').lines() {
            print(format_args!("   │ {line}"))?;
        }
        if reply.structured["code"].as_str() != code {
            return Err(format!("step {number} of the demo did not go as it should").into());
        }
    }

    print(styled("1", "\nConnect your own client".to_owned()))?;
    print(format_args!(
        "This lets it explore the same fleet (`setup --help` lists the other clients):\n\n  \
         {} setup claude-code --demo --write\n\n\
         For your own bastion, use --reset in place of --demo, and set JUMPSERVER_HOST, JUMPSERVER_PORT,\n\
         JUMPSERVER_USERNAME and JUMPSERVER_PASSWORD.",
        program.display()
    ))?;
    if let Some(console) = console.filter(|_| std::io::stdout().is_terminal() && std::io::stdin().is_terminal()) {
        let terminated = serve::termination()?;
        print(format_args!("\n{console}\nIt shows all of the above, and stays up until you press Ctrl+C."))?;
        terminated.await;
    }
    client.close().await?;
    Ok(ExitCode::SUCCESS)
}
