//! Finding the hosts on which a step of a change is the same.

use std::collections::HashMap;
use std::sync::Arc;

use castellan_policy::change::{ProposedHost, ProposedStep};

/// One step, as the first of its hosts has it.
pub(super) struct Folded<'a> {
    pub index: usize,
    pub step: &'a ProposedStep,
    pub hosts: Vec<usize>,
    /// Among the distinct diffs.
    pub diff: Option<usize>,
    pub line_numbers_differ: bool,
}

/// Equal for steps that read the same, line numbers aside. It is taken before commands and paths are masked, so those
/// that differ only in a secret stay apart.
#[derive(PartialEq, Eq, Hash)]
enum Likeness<'a> {
    File { action: String, texts: [Option<&'a str>; 3], details: &'a [String], diff: Option<usize> },
    Run([Option<&'a str>; 3]),
}

#[derive(Clone, Copy)]
struct DiffNumbers {
    exact: usize,
    /// That of the first diff which has the same lines, wherever in the file.
    alike: usize,
}

/// Numbers the distinct diffs. A thousand hosts may share a long one, which is then read once.
#[derive(Default)]
struct Diffs<'a> {
    distinct: Vec<&'a str>,
    by_address: HashMap<*const str, DiffNumbers>,
    by_text: HashMap<&'a str, usize>,
    by_lines: HashMap<Vec<&'a str>, usize>,
}

impl<'a> Diffs<'a> {
    fn numbers(&mut self, diff: &'a Arc<str>) -> DiffNumbers {
        *self.by_address.entry(Arc::as_ptr(diff)).or_insert_with(|| {
            let exact = *self.by_text.entry(diff).or_insert_with(|| {
                self.distinct.push(diff);
                self.distinct.len() - 1
            });
            let lines = diff.split('\n').map(|line| if line.starts_with("@@") { "@@" } else { line });
            DiffNumbers { exact, alike: *self.by_lines.entry(lines.collect()).or_insert(exact) }
        })
    }
}

/// The steps in their order, and the distinct diffs.
pub(super) fn fold(hosts: &[ProposedHost]) -> (Vec<Folded<'_>>, Vec<&str>) {
    let (mut folded, mut places, mut diffs) = (Vec::<Folded<'_>>::new(), HashMap::new(), Diffs::default());
    for (host, proposed) in hosts.iter().enumerate() {
        for (index, step) in proposed.steps.iter().enumerate() {
            let (likeness, diff) = match step {
                ProposedStep::Run { command, undo, note } => {
                    (Likeness::Run([Some(command), undo.as_deref(), note.as_deref()]), None)
                }
                ProposedStep::File(file) => {
                    let numbers = file.diff.as_ref().map(|diff| diffs.numbers(diff));
                    let likeness = Likeness::File {
                        action: file.action.to_string(),
                        texts: [Some(&file.path), file.link.as_deref(), file.validate.as_deref()],
                        details: &file.details,
                        diff: numbers.map(|numbers| numbers.alike),
                    };
                    (likeness, numbers.map(|numbers| numbers.exact))
                }
            };
            let place = *places.entry((index, likeness)).or_insert_with(|| {
                folded.push(Folded { index, step, hosts: Vec::new(), diff, line_numbers_differ: false });
                folded.len() - 1
            });
            let same = &mut folded[place];
            same.hosts.push(host);
            same.line_numbers_differ |= same.diff != diff;
        }
    }
    folded.sort_by_key(|folded| folded.index);
    (folded, diffs.distinct)
}
