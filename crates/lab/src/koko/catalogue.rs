//! Searching and paging the asset list.

use std::collections::BTreeMap;
use std::ops::Range;

use super::table::{self, Column};
use super::texts::{CLEAR_SCREEN, Texts, red};
use crate::{Asset, Flavour};

const WIDEST_NAME: usize = 80;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum View {
    Hosts,
    Node(String),
    Databases,
    Kubernetes,
}

pub(super) struct Catalogue<'a> {
    assets: &'a [Asset],
    /// `None` until something has been listed.
    pub view: Option<View>,
    terms: Vec<String>,
    /// Asset indices.
    hits: Vec<usize>,
    /// The hits on the current page.
    start: usize,
    end: usize,
    page_size: usize,
}

impl<'a> Catalogue<'a> {
    pub fn new(assets: &'a [Asset]) -> Self {
        Self { assets, view: None, terms: Vec::new(), hits: Vec::new(), start: 0, end: 0, page_size: 1 }
    }

    pub fn search(&mut self, text: &str, page_size: usize) {
        self.terms.clear();
        self.narrow(text, page_size);
    }

    pub fn narrow(&mut self, text: &str, page_size: usize) {
        self.terms.push(text.into());
        let query = self.terms.join(" ").to_lowercase();
        let words: Vec<&str> = query.split([' ', ',']).filter(|word| !word.is_empty()).collect();
        let is_hit = |asset: &Asset| {
            let in_view = match &self.view {
                None | Some(View::Hosts) => true,
                Some(View::Node(node)) => asset.node.as_ref() == Some(node),
                Some(View::Databases | View::Kubernetes) => false,
            };
            let fields = format!("{} {} {}", asset.name, asset.address, asset.comment).to_lowercase();
            in_view && words.iter().all(|word| fields.contains(word))
        };
        self.hits = (0..self.assets.len()).filter(|&index| is_hit(&self.assets[index])).collect();
        self.turn_to(0, page_size);
    }

    pub fn turn_to(&mut self, start: usize, page_size: usize) {
        self.start = start;
        self.end = start.saturating_add(page_size).min(self.hits.len());
        self.page_size = page_size;
    }

    pub fn next_page(&mut self, page_size: usize) {
        if self.end < self.hits.len() {
            self.turn_to(self.end, page_size);
        }
    }

    /// Counts back from the end of the page, so from a short last page it lands off the page boundary.
    pub fn previous_page(&mut self, page_size: usize) {
        if self.start > 0 {
            self.turn_to(self.end.saturating_sub(page_size.saturating_mul(2)), page_size);
        }
    }

    fn page(&self) -> &[usize] {
        &self.hits[self.start..self.end]
    }

    /// The asset in the row with this number.
    pub fn row(&self, number: &str) -> Option<usize> {
        self.page().get(number.parse::<usize>().ok()?.checked_sub(1)?).copied()
    }

    /// The same for v5, whose numbers run on from page to page.
    pub fn running_row(&self, number: &str) -> Option<usize> {
        self.page().get(number.parse::<usize>().ok()?.checked_sub(self.start + 1)?).copied()
    }

    /// The place of the current page among the hits.
    pub fn range(&self) -> Range<usize> {
        self.start..self.end
    }

    pub fn total(&self) -> usize {
        self.hits.len()
    }

    pub fn terms(&self) -> impl Iterator<Item = &str> {
        self.terms.iter().map(String::as_str).filter(|term| !term.is_empty())
    }

    /// The asset that bare text logs in to: the only hit, even on a substring, or the page's only exact match.
    pub fn sole_match(&self, text: &str) -> Option<usize> {
        if let [only] = self.hits[..] {
            return Some(only);
        }
        let is_exact = |&&index: &&usize| self.assets[index].name == text || self.assets[index].address == text;
        let mut exact = self.page().iter().filter(is_exact);
        exact.next().copied().filter(|_| exact.next().is_none())
    }

    /// The nodes under the root, with the number of assets in each.
    fn nodes(&self) -> BTreeMap<&'a str, usize> {
        let mut nodes = BTreeMap::new();
        for node in self.assets.iter().filter_map(|asset| asset.node.as_deref()) {
            *nodes.entry(node).or_default() += 1;
        }
        nodes
    }

    pub fn node_view(&self, number: &str) -> Option<View> {
        match number.parse::<usize>().ok()? {
            1 => Some(View::Hosts),
            number => self.nodes().keys().nth(number.checked_sub(2)?).map(|&node| View::Node(node.into())),
        }
    }

    pub fn node_tree(&self) -> String {
        let nodes = self.nodes();
        let mut tree = format!("└── 1.Default({})\r\n", self.assets.len());
        for (number, (node, count)) in (2..).zip(&nodes) {
            let branch = if number == nodes.len() + 1 { '└' } else { '├' };
            tree += &format!("    {branch}── {number}.{node}({count})\r\n");
        }
        tree
    }

    pub fn render(&self, texts: Texts, width: usize) -> String {
        let search = texts.search_line(&self.terms.join(" "));
        if self.page().is_empty() {
            let nothing = match &self.view {
                None | Some(View::Hosts) => texts.pick("No Assets", "没有资产").into(),
                Some(View::Node(node)) => format!("{node}{}", texts.pick(" node has no assets", "节点没有资产")),
                Some(View::Databases) => texts.pick("No Databases", "无数据库").into(),
                Some(View::Kubernetes) => texts.pick("No kubernetes", "没有kubernetes").into(),
            };
            return format!("{}\r\r\n{search}", red(&nothing));
        }
        let (size, total) = (self.page_size, self.hits.len());
        let footer = texts.list_footer(self.end.div_ceil(size), size, total.div_ceil(size), total);
        [CLEAR_SCREEN, &self.table(texts, width, ("ID", 1)), &footer, &search].concat()
    }

    /// The current page, with this label and this first number in its first column.
    pub fn table(&self, texts: Texts, width: usize, (label, first): (&'static str, usize)) -> String {
        let v2 = texts.flavour == Flavour::V2;
        let [name, address, platform, organization, comment] = texts.pick(
            match texts.is_v5() {
                true => ["Name", "Address", "Platform", "Organization", "Comment"],
                false => ["NAME", "ADDRESS", "PLATFORM", "ORGANIZATION", "COMMENT"],
            },
            ["名称", "地址", "平台", "组织", "备注"],
        );
        let (name, address) = match v2 {
            true => (Column::elastic(texts.pick("HOSTNAME", "主机名"), 40, usize::MAX), Column::fixed("IP", 40)),
            false => (Column::fixed(name, WIDEST_NAME), Column::fixed(address, WIDEST_NAME)),
        };
        let mut columns = vec![Column::fixed(label, WIDEST_NAME), name, address];
        columns.extend([platform, organization, comment].map(Column::free));
        let row = |(number, &index): (usize, &usize)| {
            let asset = &self.assets[index];
            vec![
                number.to_string(),
                if v2 { asset.name.clone() } else { asset.name.replace(' ', "_") },
                asset.address.clone(),
                asset.platform.clone(),
                asset.organization.clone(),
                asset.comment.trim().lines().collect::<Vec<_>>().join("|").replace(' ', ","),
            ]
        };
        table::render(&columns, &(first..).zip(self.page()).map(row).collect::<Vec<_>>(), width)
    }
}
