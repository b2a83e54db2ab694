//! Choosing the part of a transcript that a reader asked for.

use std::collections::BTreeSet;

use crate::Transcript;

#[derive(Debug, Clone, Copy)]
pub enum Selection<'a> {
    /// So many of the last messages.
    Latest(usize),
    /// The `best` paragraphs for the query's words, each with `context` neighbours on either side.
    Search { query: &'a str, best: usize, context: usize },
}

impl Transcript {
    /// The chosen text, and whether it was cut to `max_chars`.
    pub fn select(&self, selection: Selection<'_>, max_chars: usize) -> (String, bool) {
        let text = match selection {
            Selection::Latest(count) => {
                let latest = self.messages.iter().skip(self.messages.len().saturating_sub(count));
                latest.map(|message| format!("[{}] {}", message.role, message.text.trim())).collect::<Vec<_>>()
            }
            Selection::Search { query, best, context } => self.search(query, best, context),
        }
        .join("\n\n");
        let Some(over) = text.chars().count().checked_sub(max_chars).filter(|over| *over > 0) else {
            return (text, false);
        };
        let cut = match selection {
            Selection::Latest(_) => {
                format!("[{over} earlier characters left out]\n{}", text.chars().skip(over).collect::<String>())
            }
            Selection::Search { .. } => {
                format!("{}\n[{over} later characters left out]", text.chars().take(max_chars).collect::<String>())
            }
        };
        (cut, true)
    }

    fn search(&self, query: &str, best: usize, context: usize) -> Vec<String> {
        let blocks = self.messages.iter().flat_map(|message| {
            let paragraphs = message.text.split("\n\n").flat_map(|text| text.split("\r\n\r\n")).map(str::trim);
            paragraphs.filter(|text| !text.is_empty()).map(|text| (message.role, text))
        });
        let (blocks, query): (Vec<_>, _) = (blocks.collect(), query.to_lowercase());
        let score = |text: &str| {
            let text = text.to_lowercase();
            query.split_whitespace().map(|word| text.matches(word).count()).sum::<usize>()
        };
        let scores = blocks.iter().enumerate().map(|(index, (_, text))| (score(text), index));
        let mut hits: Vec<_> = scores.filter(|(score, _)| *score > 0).collect();
        hits.sort_unstable();
        let around = |(_, index): &(usize, usize)| {
            index.saturating_sub(context)..=index.saturating_add(context).min(blocks.len() - 1)
        };
        let chosen: BTreeSet<usize> = hits.iter().rev().take(best).flat_map(around).collect();
        chosen.into_iter().map(|index| format!("[{}] {}", blocks[index].0, blocks[index].1)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Role;

    fn transcript() -> Transcript {
        let mut transcript = Transcript::default();
        transcript.push(Role::User, "nginx is down\n\nplease look");
        transcript.push(Role::Assistant, "NGINX needs nginx.conf\n\nfixed\n\nnginx läuft");
        transcript
    }

    #[test]
    fn the_best_paragraphs_come_in_order_and_ties_go_to_the_newer() {
        let search = |best, context| transcript().select(Selection::Search { query: "Nginx", best, context }, 500).0;
        assert_eq!(search(2, 0), "[assistant] NGINX needs nginx.conf\n\n[assistant] nginx läuft");
        assert_eq!(search(1, 1), "[user] please look\n\n[assistant] NGINX needs nginx.conf\n\n[assistant] fixed");
    }

    #[test]
    fn latest_keeps_the_end_and_search_the_start() {
        assert_eq!(
            transcript().select(Selection::Latest(1), 5),
            ("[49 earlier characters left out]\nläuft".into(), true)
        );
        let search = Selection::Search { query: "down", best: 1, context: 0 };
        assert_eq!(transcript().select(search, 12).0, "[user] nginx\n[8 later characters left out]");
    }
}
