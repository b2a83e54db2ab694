//! Entries as an asciicast v2 file. Every escape sequence in it is our own.
//!
//! Commands that ran at the same time are played one after the other, each at its own pace.

use std::io::{self, Write};

use castellan_audit::history::{EntryStatus, Found, Reader, StepRole};
use castellan_policy::consent::{visible, visible_lines};
use jiff::Timestamp;
use serde_json::json;

use super::text::{self, duration, verdict};

pub const MEDIA_TYPE: &str = "application/x-asciicast";
const COLUMNS: u16 = 120;
const ROWS: u16 = 32;
const FAINT: &str = "2";

struct Cast<W> {
    out: W,
    /// The time in the cast, in milliseconds, and the real time that it stands for.
    played: u64,
    real: Timestamp,
    is_mid_line: bool,
}

impl<W: Write> Cast<W> {
    fn print(&mut self, millis: u64, text: &str) -> io::Result<()> {
        self.is_mid_line = !text.ends_with('\n');
        writeln!(self.out, "{}", json!([millis as f64 / 1000.0, "o", text.replace('\n', "\r\n")]))
    }

    fn line(&mut self, style: &str, text: &str) -> io::Result<()> {
        let start = if self.is_mid_line { "\n" } else { "" };
        self.print(self.played, &format!("{start}\x1b[{style}m{}\x1b[0m\n", visible_lines(text)))
    }

    fn wait_until(&mut self, time: Timestamp) {
        self.played += u64::try_from(time.duration_since(self.real).as_millis()).unwrap_or_default();
        self.real = self.real.max(time);
    }

    fn verdict(&mut self, status: EntryStatus, exit_code: Option<i64>, detail: Option<String>) -> io::Result<()> {
        let detail = detail.map(|detail| format!(", {detail}")).unwrap_or_default();
        self.line(
            if status == EntryStatus::Ok { FAINT } else { "1;31" },
            &format!("[{}{detail}]", verdict(status, exit_code)),
        )
    }
}

pub fn write(out: &mut impl Write, reader: &mut Reader<'_>, found: &Found<'_>) -> io::Result<()> {
    let first = reader.entry(found, 0)?;
    let title = match (found.len(), &first.conversation) {
        (2.., Some(conversation)) => text::conversation(conversation),
        _ => text::title(&first).into_owned(),
    };
    let (title, timestamp) =
        (visible(castellan_terminal::output::first_chars(&title, 200)), first.started_at.as_second());
    writeln!(
        out,
        "{}",
        json!({"version": 2, "width": COLUMNS, "height": ROWS, "timestamp": timestamp, "title": title})
    )?;
    let mut cast = Cast { out, played: 0, real: first.started_at, is_mid_line: false };
    for index in 0..found.len() {
        let entry = reader.entry(found, index)?;
        cast.wait_until(entry.started_at);
        let facts =
            text::facts(&entry).into_iter().filter(|(label, _)| ["reason", "approved by", "denied by"].contains(label));
        let facts = String::from_iter(facts.map(|(label, value)| format!(", {label}: {}", visible(&value))));
        cast.line(FAINT, &format!("# {} {}{facts}", text::local(entry.started_at, found.zone()), entry.id))?;
        let steps =
            Vec::from_iter(entry.steps.iter().filter(|step| text::is_worth_showing(step) && !step.command.is_empty()));
        let is_one_command = matches!(steps[..], [only] if only.role == StepRole::Command);
        if !is_one_command {
            cast.line("1", &text::title(&entry))?;
        }
        for step in steps {
            cast.wait_until(step.started_at);
            cast.line("1;32", &text::prompt(step))?;
            let began = cast.played;
            match step.output_lines.map(|_| reader.output(found, index, step.step)).transpose()? {
                Some(Ok(transcript)) => {
                    for (millis, piece) in transcript.pieces() {
                        cast.played = cast.played.max(began.saturating_add(millis));
                        cast.print(cast.played, &visible_lines(piece))?;
                    }
                }
                Some(Err(state)) => cast.line(FAINT, &format!("[{state}]"))?,
                None => {}
            }
            let took = step.duration_ms.unwrap_or_default();
            cast.played = cast.played.max(began.saturating_add(took));
            let ended = step.started_at.checked_add(std::time::Duration::from_millis(took));
            cast.real = cast.real.max(ended.unwrap_or(step.started_at));
            if step.role != StepRole::Diff {
                cast.verdict(step.status, step.exit_code, step.message.clone().or(step.duration_ms.map(duration)))?;
            }
        }
        if !is_one_command {
            cast.verdict(entry.status, entry.exit_code, entry.message.clone())?;
        }
    }
    Ok(())
}
