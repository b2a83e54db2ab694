//! `castellan classify`: the classifier's verdict, with nothing run.

use std::io::{BufRead, Read, Write};

use castellan_policy::consent::visible;
use castellan_policy::gate::{Gate, Ruling};
use castellan_policy::{Risk, Verdict};
use castellan_system::text::without_mark;
use serde_json::Value;

use super::{Outcome, exit_code, print};
use crate::config::Config;

/// Far above the longest command that the classifier reads.
const MAX_LINE_BYTES: u64 = 16 << 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print the verdict as JSON
    #[arg(long)]
    json: bool,
    /// The command, quoted as one word. Without it: JSON Lines with `command` on standard input, a verdict a line out
    #[arg(allow_hyphen_values = true)]
    command: Option<String>,
}

pub fn classify(config: &Config, arguments: &Arguments) -> Outcome {
    let gate = crate::server::gate(config);
    let Some(command) = &arguments.command else { return classify_lines(&gate) };
    let judged = gate.judge(command);
    let Verdict { risk, rule_id, reason, hint } = judged.verdict();
    if arguments.json {
        print(serde_json::to_string(judged.verdict())?)?;
        return Ok(exit_code(true));
    }
    let ruling = match judged.ruling() {
        Ok(Ruling::Run) => "runs".to_owned(),
        Ok(Ruling::Ask) => "needs approval".to_owned(),
        Err(refusal) => format!("refused: {refusal}"),
    };
    print(format_args!("{risk}\nrule: {}\nreason: {}", visible(rule_id), visible(reason)))?;
    for Verdict { risk, rule_id, reason, .. } in judged.findings().parts.iter().skip(1) {
        print(format_args!("also: [{risk}] {} (rule {})", visible(reason), visible(rule_id)))?;
    }
    if let Some(hint) = hint {
        print(format_args!("instead: {}", visible(hint)))?;
    }
    print(format_args!("in {}: {ruling}", gate.mode.as_str()))?;
    Ok(exit_code(true))
}

/// A bad line gets an UNKNOWN verdict that names the cause, so that the output stays in step with the input.
fn classify_lines(gate: &Gate) -> Outcome {
    let (mut input, mut output) = (std::io::stdin().lock(), std::io::stdout().lock());
    let (mut line, mut all_read) = (Vec::new(), true);
    for number in 1.. {
        line.clear();
        if input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        if line.len() as u64 == MAX_LINE_BYTES && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
        }
        let text = without_mark(&line).trim_ascii();
        if text.is_empty() {
            continue;
        }
        let verdict = match serde_json::from_slice::<Value>(text).as_ref().map(|entry| entry["command"].as_str()) {
            Ok(Some(command)) => gate.classifier.classify(command),
            unread => {
                all_read = false;
                let cause = unread.err().map_or("it has no string `command`".to_owned(), ToString::to_string);
                let reason = format!("line {number} could not be read: {cause}");
                Verdict { risk: Risk::Unknown, rule_id: "input.invalid".to_owned(), reason, hint: None }
            }
        };
        writeln!(output, "{}", serde_json::to_string(&verdict)?)?;
    }
    Ok(exit_code(all_read))
}
