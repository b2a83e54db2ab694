//! `castellan history` and `castellan report`. They read the log themselves, so no server need run.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use castellan_audit::history::{Found, History, Reader};
use castellan_policy::consent::visible;
use castellan_system::blocking::Cancelled;

use super::{Outcome, note, warn};
use crate::config::Config;
use crate::history::export::Format;
use crate::history::{Question, cast, text};

const LISTED: usize = 50;
const REPORTED_SINCE: &str = "24h";

#[derive(clap::Args)]
pub struct Arguments {
    /// Show all of one entry, with its output; also takes a changeId, jobId or approvalId
    id: Option<String>,
    /// Only the newest N [default: 50 as text, else all]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    #[arg(long, value_enum, default_value_t = Form::Text)]
    format: Form,
    /// Write an asciicast v2 file of the entry, or of all that match
    #[arg(long, conflicts_with_all = ["format", "limit", "stats"])]
    cast: bool,
    /// Print the statistics of what matches, as JSON
    #[arg(long, conflicts_with_all = ["format", "limit"])]
    stats: bool,
    #[command(flatten)]
    question: Question,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Form {
    Text,
    Jsonl,
    Csv,
}

type Out<'a> = BufWriter<io::StdoutLock<'a>>;

pub fn history(config: &Config, arguments: Arguments) -> Outcome {
    let Arguments { id, question, limit, format, cast, stats } = arguments;
    let (is_one, zone) = (id.is_some(), &config.time_zone);
    answer(config, &Question { id: id.clone(), ..question }, |out, reader, found| {
        if found.is_empty() && (is_one || cast) {
            let what = id.map_or("matches".to_owned(), |id| format!("has the id {}", visible(&id)));
            return Err(io::Error::other(format!("no entry of {} {what}", config.audit_path.display())));
        }
        let most = limit.unwrap_or(if format == Form::Text { LISTED } else { usize::MAX });
        let shown = found.len().saturating_sub(most)..found.len();
        match format {
            _ if cast => cast::write(out, reader, found),
            _ if stats => writeln!(out, "{}", serde_json::to_string_pretty(&found.statistics())?),
            Form::Jsonl => Format::Jsonl.write(out, reader, found, shown),
            Form::Csv => Format::Csv.write(out, reader, found, shown),
            Form::Text if is_one => {
                shown.into_iter().try_for_each(|index| text::write_whole(out, (reader, found, index), zone, usize::MAX))
            }
            Form::Text => {
                let left_out = shown.start;
                shown
                    .into_iter()
                    .try_for_each(|index| writeln!(out, "{}", text::listed(&reader.entry(found, index)?, zone)))?;
                out.flush()?;
                let hint = if left_out > 0 {
                    format!("; the oldest {left_out} are not shown, see --limit")
                } else {
                    String::new()
                };
                note(format_args!("{}{hint}", text::totals(&found.total())));
                Ok(())
            }
        }
    })
}

pub fn report(config: &Config, mut question: Question) -> Outcome {
    if question.since.is_none() && question.until.is_none() && question.conversation.is_none() {
        question.since = Some(REPORTED_SINCE.to_owned());
    }
    answer(config, &question, |out, reader, found| Format::Markdown.write(out, reader, found, 0..found.len()))
}

fn answer(
    config: &Config,
    question: &Question,
    write: impl FnOnce(&mut Out<'_>, &mut Reader<'_>, &Found<'_>) -> io::Result<()>,
) -> Outcome {
    let (query, never, log) = (question.query(&config.time_zone)?, Cancelled::default(), &config.audit_path);
    let unreadable = |error| format!("cannot read {}: {error}", log.display());
    let snapshot = History::new(log).snapshot(&never).map_err(unreadable)?;
    if !log.exists() {
        warn(format_args!("there is no audit log at {}; check `auditPath` and the data directory", log.display()));
    }
    let (mut reader, mut out) = (snapshot.reader(), BufWriter::new(io::stdout().lock()));
    let found = reader.find(&query, &config.time_zone, &never).map_err(unreadable)?;
    text::remarks(&found).iter().for_each(warn);
    match write(&mut out, &mut reader, &found).and_then(|()| out.flush()) {
        // As with `| head`.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
        written => written?,
    }
    Ok(ExitCode::SUCCESS)
}
