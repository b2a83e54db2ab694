//! The built-in rules, written in the format that `rules/README.md` describes.
//!
//! The first lookup indexes program names; a program's rules are parsed when it is first used.

mod format;
pub(crate) mod model;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

use crate::wildcard::Syntax;
use model::Node;

#[cfg(not(test))]
use embedded as families;
#[cfg(test)]
use tests::on_disk as families;

fn embedded() -> Vec<(&'static str, &'static str)> {
    include!(concat!(env!("OUT_DIR"), "/families.rs")).to_vec()
}

/// The text of one `program` and everything indented below it.
struct Block {
    text: &'static str,
    parsed: OnceLock<Result<Node, String>>,
}

impl Block {
    fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.text.split_ascii_whitespace().skip(1).take_while(|&word| word != "=").filter(|&word| word != "\\")
    }

    fn node(&self) -> &Result<Node, String> {
        self.parsed.get_or_init(|| format::parse(self.text))
    }
}

#[derive(Default)]
struct Index {
    blocks: Vec<Block>,
    by_name: HashMap<&'static str, usize>,
    by_pattern: Vec<(&'static str, usize)>,
}

static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let mut index = Index::default();
    for (_, text) in families() {
        let first = text.starts_with("program ").then_some(0);
        let later = memchr::memmem::find_iter(text.as_bytes(), "\nprogram ").map(|at| at + 1);
        let bounds: Vec<usize> = first.into_iter().chain(later).chain([text.len()]).collect();
        for pair in bounds.windows(2) {
            let block = Block { text: &text[pair[0]..pair[1]], parsed: OnceLock::new() };
            for name in block.names() {
                if name.contains('*') {
                    index.by_pattern.push((name, index.blocks.len()));
                } else {
                    index.by_name.insert(name, index.blocks.len());
                }
            }
            index.blocks.push(block);
        }
    }
    index
});

/// A block that does not parse counts as absent, so its program is UNKNOWN; the tests refuse such a block.
pub(crate) fn program(name: &str) -> Option<&'static Node> {
    let by_pattern =
        || INDEX.by_pattern.iter().find(|(pattern, _)| Syntax::Rule.matches(pattern, name)).map(|(_, at)| at);
    INDEX.blocks.get(*INDEX.by_name.get(name).or_else(by_pattern)?)?.node().as_ref().ok()
}
