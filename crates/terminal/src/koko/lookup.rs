//! Decides what to search for, and which of the rows found is the target.

use super::asset::{could_be_cut_from, fold_name};
use super::{Asset, Failure};

const MAX_TARGET_CHARS: usize = 512;
/// The most rows kept for each kind of match. Two make a target ambiguous; the rest only help the caller choose.
const MAX_CANDIDATES: usize = 32;
const MAX_SIMILAR: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Likeness {
    Exact,
    /// The same but for case, or for `_` in place of a space.
    Folded,
    /// What is left of a cut cell agrees with the target.
    Doubtful,
}

/// A row, and the search term that shows it.
#[derive(Clone, Debug)]
pub struct Hit {
    pub asset: Asset,
    pub term: String,
}

#[derive(Debug, Default)]
pub struct Lookup {
    target: String,
    /// When set, only a row with this name and address will do.
    row: Option<Asset>,
    /// Still to search for, last first.
    terms: Vec<String>,
    last_resort: Option<String>,
    candidates: Vec<(Likeness, Hit)>,
    similar: Vec<Asset>,
}

impl Lookup {
    /// A `_` may stand for a space, and the core reads commas, quotes and `|` as syntax, so the first search is for
    /// the target's words. That also keeps the first line typed free of anything a shell would act on. A KoKo that
    /// searches its own copy of the list takes the term as one string, so the target is searched as given too, and
    /// if neither finds it, its longest word.
    pub fn new(target: &str) -> Result<Self, Failure> {
        let invalid = |why: &str| Err(Failure::InvalidTarget(why.into()));
        if target.chars().any(|c| c.is_control() || c == char::REPLACEMENT_CHARACTER) {
            return invalid("the target contains a control character or invalid text");
        }
        let target = target.trim();
        if target.chars().count() > MAX_TARGET_CHARS {
            return invalid(&format!("the target is longer than {MAX_TARGET_CHARS} characters"));
        }
        let separates = |c: char| c.is_whitespace() || (c.is_ascii_punctuation() && !".-:".contains(c));
        let words: Vec<&str> =
            target.split("...").flat_map(|part| part.split(separates)).filter(|word| !word.is_empty()).collect();
        let Some(longest) = words.iter().max_by_key(|word| word.len()) else {
            return invalid("the target has no letter or digit to search for");
        };
        // A second `/` would narrow the previous search.
        let as_given = target.trim_start_matches(|c: char| c == '/' || c.is_whitespace());
        let mut terms = vec![as_given.to_owned(), words.join(" ")];
        terms.dedup();
        let last_resort = (words.len() > 1).then(|| (*longest).to_owned());
        Ok(Self { target: target.to_owned(), terms, last_resort, ..Self::default() })
    }

    /// Looks for a row that was seen earlier.
    pub fn for_row(row: &Asset) -> Result<Self, Failure> {
        Ok(Self { row: Some(row.clone()), ..Self::new(&row.address)? })
    }

    pub fn next_term(&mut self) -> Option<String> {
        self.terms.pop().or_else(|| self.last_resort.take().filter(|_| self.candidates.is_empty()))
    }

    /// Takes in every row that `term` found.
    pub fn add(&mut self, term: &str, rows: &[Asset]) {
        if self.similar.is_empty() {
            self.similar.extend(rows.iter().take(MAX_SIMILAR).cloned());
        }
        // A row that an earlier search also showed is the same asset. Two equal rows in one search are two assets.
        let mut earlier: Vec<Asset> = self.candidates.iter().map(|(_, hit)| hit.asset.clone()).collect();
        for row in rows {
            let Some(likeness) = self.likeness(row) else { continue };
            if let Some(at) = earlier.iter().position(|asset| asset.is_same(row)) {
                earlier.swap_remove(at);
            } else if self.candidates.iter().filter(|(kind, _)| *kind == likeness).count() < MAX_CANDIDATES {
                self.candidates.push((likeness, Hit { asset: row.clone(), term: term.to_owned() }));
            }
        }
    }

    pub fn conclude(mut self) -> Result<Hit, Failure> {
        if self.candidates.iter().any(|(likeness, _)| *likeness == Likeness::Exact) {
            self.candidates.retain(|(likeness, _)| *likeness != Likeness::Folded);
        }
        match self.candidates.as_slice() {
            [] => Err(Failure::NotFound { similar: self.similar }),
            [(Likeness::Exact | Likeness::Folded, hit)] => Ok(hit.clone()),
            candidates => {
                let certain = candidates.iter().filter(|(likeness, _)| *likeness != Likeness::Doubtful).count();
                let rows = candidates.iter().map(|(_, hit)| hit.asset.clone()).collect();
                Err(if certain > 1 { Failure::Ambiguous(rows) } else { Failure::Cut(rows) })
            }
        }
    }

    fn likeness(&self, row: &Asset) -> Option<Likeness> {
        if let Some(wanted) = &self.row {
            return wanted.is_same(row).then_some(Likeness::Exact);
        }
        let (target, name, address) = (fold_name(&self.target), fold_name(&row.name), fold_name(&row.address));
        if row.api.is_none() && (could_be_cut_from(&name, &target) || could_be_cut_from(&address, &target)) {
            Some(Likeness::Doubtful)
        } else if row.name == self.target || row.address == self.target {
            Some(Likeness::Exact)
        } else {
            (name == target || address == target).then_some(Likeness::Folded)
        }
    }
}
