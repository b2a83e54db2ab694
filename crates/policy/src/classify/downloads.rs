//! Finds code that a line both fetches and runs. Nobody has read such code, so running it is DANGEROUS.
//!
//! Files are not followed by name, since an archive or a `mv` would lose the trail: once a line has saved a download,
//! any script that it runs counts. A download made by an earlier line is not seen.

use super::arg::Arg;
use super::call::Call;
use super::line::{Judge, Stream};
use super::verdict;
use crate::Risk;

const MAX_NAMES: usize = 64;

/// What the line has fetched so far.
#[derive(Debug, Default)]
pub(super) struct Downloads {
    /// Commands that fetch, and commands that write a file. A part of the line did either if its count grew.
    pub fetches: usize,
    pub stores: usize,
    /// The current command's input comes from a download.
    pub piped: bool,
    /// A substitution has held a download, so an expansion may.
    pub captured: bool,
    /// A file may hold a download.
    pub saved: bool,
    /// The last components of the addresses fetched and the files they went to.
    names: Vec<String>,
}

impl Downloads {
    pub fn note(&mut self, call: &Call) {
        self.fetches += 1;
        let names = call.args.iter().filter_map(|arg| arg.text.rsplit('/').next()).map(str::to_owned);
        let room = MAX_NAMES - self.names.len();
        self.names.extend(names.take(room));
    }
}

/// Where a shell or an interpreter takes its program from.
#[derive(Clone, Copy)]
pub(super) enum Code<'a> {
    Text(&'a Arg),
    File(&'a Arg),
    Input(&'a Stream),
    /// A name without a rule, looked up on the `PATH`.
    Program(&'a str),
}

impl Judge<'_> {
    pub(super) fn runs_code(&mut self, code: Code) {
        let Downloads { piped, captured, saved, ref names, .. } = self.downloads;
        let downloaded = match code {
            Code::Text(text) | Code::Input(Stream::Text(text)) => text.has_holes() && (piped || captured || saved),
            Code::Input(Stream::Terminal) => false,
            Code::Input(_) => piped || captured || saved,
            Code::File(file) if file.text.starts_with("/dev/fd/") => piped || captured || saved,
            Code::File(_) => saved,
            Code::Program(name) => saved && names.iter().any(|fetched| fetched.starts_with(name)),
        };
        if downloaded {
            let found = verdict(Risk::Dangerous, "download.run", "runs code that this line may have just downloaded");
            self.parts.add(found.hinted("Download it first, and read it before it is run"));
        }
    }

    /// An interpreter runs the text of one of its `inline` options, else its first operand, else its input.
    pub(super) fn interprets(&mut self, call: &Call, inline: &[&str], input: &Stream) {
        let script = call.operands.first().filter(|first| !first.text.starts_with('-') && !first.is("/dev/stdin"));
        if call.has_option(inline) {
            for text in call.values(inline) {
                self.runs_code(Code::Text(text));
                if ["exec", "eval", "system"].iter().any(|word| text.text.contains(word)) {
                    self.runs_code(Code::Input(input));
                }
            }
        } else {
            self.runs_code(script.map_or(Code::Input(input), |file| Code::File(file)));
        }
    }
}
