//! Text from hosts and clients in Markdown. It always stands as code, where no dialect finds links, mentions or HTML.

use castellan_policy::consent::{visible, visible_lines};

/// More backticks than `text` has in a row.
fn backticks(text: &str, least: usize) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or_default();
    "`".repeat(least.max(longest + 1))
}

pub fn span(text: &str) -> String {
    let (text, edge) = (visible(text), backticks(text, 1));
    let padding = if text.is_empty() || text.starts_with('`') || text.ends_with('`') { " " } else { "" };
    format!("{edge}{padding}{text}{padding}{edge}")
}

/// For the top level of a document only.
pub fn block(language: &str, text: &str) -> String {
    let (text, fence) = (visible_lines(text), backticks(text, 3));
    format!("{fence}{language}\n{}\n{fence}\n", text.trim_end_matches('\n'))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    use super::*;

    proptest! {
        #[test]
        fn any_text_stays_inside_its_code(text in r"(```|~~~|[`\n\r\t #*<>|\\\[\]()!a-c\u{1b}\u{2028}]|<script>|    ){0,24}") {
            let document = format!("- label: {}\n\n{}\nend", span(&text), block("text", &text));
            let (mut outside, mut depth) = (Vec::new(), 0);
            for event in Parser::new_ext(&document, Options::all()) {
                match event {
                    Event::Start(Tag::CodeBlock(_)) => depth += 1,
                    Event::End(TagEnd::CodeBlock) => depth -= 1,
                    Event::Text(text) if depth == 0 => outside.push(text.to_string()),
                    Event::Text(_) | Event::Code(_) | Event::End(_) => {}
                    Event::Start(Tag::List(_) | Tag::Item | Tag::Paragraph) => {}
                    other => panic!("{other:?} in {document:?}"),
                }
            }
            prop_assert_eq!(outside, ["label: ", "end"]);
        }
    }
}
