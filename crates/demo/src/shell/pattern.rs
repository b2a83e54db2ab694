//! The shell's wildcards, as regular expressions.

use regex_automata::meta::Regex;

/// Each character, and whether it was quoted and so stands for itself.
pub type Field = Vec<(char, bool)>;

pub fn field(text: &str, is_quoted: bool) -> Field {
    text.chars().map(|c| (c, is_quoted)).collect()
}

pub fn text(field: &[(char, bool)]) -> String {
    field.iter().map(|(c, _)| c).collect()
}

pub fn has_wildcard(field: &[(char, bool)]) -> bool {
    field.iter().any(|(c, is_quoted)| !is_quoted && "*?[".contains(*c)) && field != [('[', false)]
}

fn expression(pattern: &[(char, bool)], star: &str) -> String {
    let (mut written, mut rest) = (String::new(), pattern);
    while let Some((first, after)) = rest.split_first() {
        rest = after;
        match first {
            ('*', false) => written.push_str(star),
            ('?', false) => written.push('.'),
            ('[', false) if let Some(end) = class_end(rest) => {
                written += &format!("[{}]", text(&rest[..end])).replacen("[!", "[^", 1);
                rest = &rest[end + 1..];
            }
            (c, _) => written += &format!("\\x{{{:x}}}", u32::from(*c)),
        }
    }
    written
}

/// The bracket of a named class such as `[:digit:]` does not end the class around it.
fn class_end(rest: &[(char, bool)]) -> Option<usize> {
    (1..rest.len()).find(|at| rest[*at].0 == ']' && rest[at - 1].0 != ':')
}

pub fn matcher(pattern: &[(char, bool)]) -> impl Fn(&str) -> bool + use<> {
    let whole = Regex::new(&format!("(?s)^{}$", expression(pattern, ".*"))).ok();
    move |text| whole.as_ref().is_some_and(|whole| whole.is_match(text))
}

/// What `${name#pattern}` and its three relatives leave of a value.
pub fn trimmed<'a>(value: &'a str, operator: &str, pattern: &[(char, bool)]) -> &'a str {
    let kept = match operator {
        "#" => format!("(?s)^{}(.*)$", expression(pattern, ".*?")),
        "##" => format!("(?s)^{}(.*)$", expression(pattern, ".*")),
        "%" => format!("(?s)^(.*){}$", expression(pattern, ".*")),
        _ => format!("(?s)^(.*?){}$", expression(pattern, ".*")),
    };
    let span = Regex::new(&kept).ok().and_then(|kept| kept.captures_iter(value).next()?.get_group(1));
    span.map_or(value, |span| &value[span])
}
