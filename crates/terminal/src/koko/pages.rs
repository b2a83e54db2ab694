//! One page of assets, and the walk through all pages of a list or search.

use super::lines::without_padding;
use super::table::Table;
use super::{Asset, Listing, texts};

/// A longer list is reported as incomplete.
const MAX_ASSETS: usize = 100_000;
const MAX_RAW_CHARS: usize = 16_384;

#[derive(Debug, PartialEq)]
pub(super) struct Page {
    /// A row's ID enters it, for as long as this is the last page that KoKo printed.
    pub rows: Vec<Asset>,
    pub total: usize,
    pub numbering: Numbering,
}

#[derive(Debug, PartialEq)]
pub(super) enum Numbering {
    /// Before v5 each page's IDs start at 1, and the pages have numbers. All are 0 when KoKo found nothing.
    PerPage { number: usize, size: usize, last_number: usize },
    /// In v5 the IDs run on from page to page.
    Running { first: usize },
}

impl Page {
    pub fn first_id(&self) -> usize {
        match self.numbering {
            Numbering::PerPage { .. } => 1,
            Numbering::Running { first } => first,
        }
    }

    /// Reads the lines between the echo and the prompt, which must answer a search for `term`.
    pub fn read(screen: &[String], term: &str) -> Result<Self, String> {
        let page = match Table::read(screen)? {
            Some(table) => Self::from_table(&table)?,
            None if screen.iter().any(|line| texts::NO_ASSETS.matches(line.trim())) => Self {
                rows: Vec::new(),
                total: 0,
                numbering: Numbering::PerPage { number: 0, size: 0, last_number: 0 },
            },
            None => return Err("the answer to a search is neither a table nor an empty result".into()),
        };
        // Row numbers read from any other list would lead to other hosts.
        let searched = screen.last().and_then(|line| line.split_once([':', '：'])).map(|(_, term)| term.trim());
        if searched != Some(term) {
            return Err(answers_another(term));
        }
        Ok(page)
    }

    fn from_table(table: &Table) -> Result<Self, String> {
        if table.first_id != 1 {
            return Err("row 1 of a table has another number".into());
        }
        let rows = assets(table)?;
        // Every language gives the same four numbers in the same order. The paging tip below has one of its own.
        let footer = table.below.iter().take_while(|line| !line.contains("//"));
        let numbers = footer.flat_map(|line| line.split(|c: char| !c.is_ascii_digit())).filter_map(|n| n.parse().ok());
        match numbers.take(4).collect::<Vec<usize>>()[..] {
            [number, size, last_number, total] => {
                Ok(Self { rows, total, numbering: Numbering::PerPage { number, size, last_number } })
            }
            _ => Err("the asset list has no footer".into()),
        }
    }
}

pub(super) fn answers_another(term: &str) -> String {
    format!("the list shown does not answer the search for {term:?}")
}

pub(super) fn assets(table: &Table) -> Result<Vec<Asset>, String> {
    // The administrator can hide either or both of the two middle columns.
    let (platform, node) = match table.header.as_slice() {
        [_, _, _, _] => (None, None),
        [_, _, _, label, _] if texts::ORGANIZATION_COLUMN.occurs_in(label) => (None, Some(3)),
        [_, _, _, _, _] => (Some(3), None),
        [_, _, _, _, _, _] => (Some(3), Some(4)),
        other => return Err(format!("the asset list has {} columns", other.len())),
    };
    let comment = Some(table.header.len() - 1);
    let asset = |row: &Vec<String>| {
        let cell = |column: Option<usize>| row.get(column?).filter(|cell| !cell.is_empty()).cloned();
        Asset {
            name: cell(Some(1)).unwrap_or_default(),
            address: cell(Some(2)).unwrap_or_default(),
            platform: cell(platform),
            node: cell(node),
            comment: cell(comment),
            api: None,
        }
    };
    Ok(table.rows.iter().map(asset).collect())
}

/// The pages read so far for one search term. The empty term lists everything.
#[derive(Debug, Default)]
pub(super) struct Walk {
    pub term: String,
    pub assets: Vec<Asset>,
    pages: usize,
    first_page_size: usize,
    /// From the first page: when KoKo searches its own copy of the list, later pages count only what is left.
    total: usize,
    raw_text: String,
    raw_chars: usize,
}

impl Walk {
    pub fn new(term: String) -> Self {
        Self { term, ..Self::default() }
    }

    /// Whether the pages have grown since the first, so that their numbers no longer tell what was seen. After a
    /// session the new size of the window can reach KoKo later than the first line typed.
    pub fn is_outgrown_by(&self, page: &Page) -> bool {
        self.pages > 0 && matches!(page.numbering, Numbering::PerPage { size, .. } if size > self.first_page_size)
    }

    /// Takes in a page and tells whether there is another to ask for.
    pub fn add(&mut self, page: &Page) -> bool {
        if self.pages == 0 {
            self.total = page.total;
            if let Numbering::PerPage { size, .. } = page.numbering {
                self.first_page_size = size;
            }
        }
        // Past the end KoKo prints the same page again.
        let (follows, is_last) = match page.numbering {
            Numbering::PerPage { number, last_number, .. } => (number == self.pages + 1, number >= last_number),
            Numbering::Running { first } => (first == self.assets.len() + 1, first + page.rows.len() > page.total),
        };
        if !follows {
            return false;
        }
        self.pages += 1;
        self.assets.extend(page.rows.iter().take(MAX_ASSETS - self.assets.len()).cloned());
        !is_last && self.assets.len() < MAX_ASSETS
    }

    pub fn keep_text(&mut self, screen: &[String]) {
        for line in screen {
            if self.raw_chars == MAX_RAW_CHARS {
                break;
            }
            for character in without_padding(line).chars().chain(['\n']).take(MAX_RAW_CHARS - self.raw_chars) {
                self.raw_text.push(character);
                self.raw_chars += 1;
            }
        }
    }

    pub fn is_complete(&self) -> bool {
        self.assets.len() == self.total
    }

    pub fn into_listing(self) -> Listing {
        let complete = self.is_complete();
        Listing { assets: self.assets, reported_total: Some(self.total), complete, raw_text: self.raw_text }
    }
}
