//! Small tools for the text forms.

use std::fmt::Display;
use std::hash::Hash;

pub use castellan_policy::redact::MASK;
use indexmap::{IndexMap, IndexSet};

use crate::ErrorInfo;

/// How many hosts a folded line names.
pub const NAMES: usize = 20;
/// How many groups a folded section shows.
pub const GROUPS: usize = 25;

/// How much of a command a result repeats.
pub const COMMAND_CHARS: usize = 1_000;

/// Appends one formatted line to a `String`.
macro_rules! put {
    ($out:expr, $($format:tt)*) => {{
        $out.push_str(&format!($($format)*));
        $out.push('\n');
    }};
}
pub(crate) use put;

/// Host text as a single line of at most `limit` characters, so that it cannot pose as a line of ours.
pub fn line(text: &str, limit: usize) -> String {
    let hidden = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    cut(text, limit).replace(hidden, " ")
}

/// The start of `text` and a count of the rest, together at most `limit` characters.
pub fn cut(text: &str, limit: usize) -> String {
    let length = text.chars().count();
    if length <= limit {
        return text.to_owned();
    }
    let marker = |omitted: usize| format!(" (+{omitted} chars)…");
    let kept = limit.saturating_sub(marker(length).chars().count());
    text.chars().take(kept).collect::<String>() + &marker(length - kept)
}

/// Follows the one line that is shown of a text with `total` lines.
pub fn other_lines(total: usize) -> String {
    match total {
        0 | 1 => String::new(),
        2 => " (+1 more line)".to_owned(),
        _ => format!(" (+{} more lines)", total - 1),
    }
}

/// Follows the mention of an output that is not all there.
pub fn left_out(omitted_chars: u64) -> String {
    if omitted_chars == 0 { String::new() } else { format!(" ({omitted_chars} characters left out)") }
}

/// Joins the first `limit` items and counts the rest.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>, limit: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(limit).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} (+{more} more)", shown.join(", ")),
    }
}

/// The first `limit` items, and then one that counts the rest.
pub fn capped(items: impl IntoIterator<Item = String>, limit: usize) -> Vec<String> {
    let mut items = items.into_iter();
    let mut kept = Vec::from_iter(items.by_ref().take(limit));
    if let more @ 1.. = items.count() {
        kept.push(format!("(+{more} more)"));
    }
    kept
}

/// Prints the first `limit` lines, each cut to `width`, and counts the rest.
pub fn put_lines(out: &mut String, prefix: &str, lines: &[impl AsRef<str>], limit: usize, width: usize) {
    lines.iter().take(limit).for_each(|text| put!(out, "{prefix}{}", line(text.as_ref(), width)));
    if lines.len() > limit {
        put!(out, "{prefix}… {} more lines", lines.len() - limit);
    }
}

pub fn or_unknown<T: Display>(value: Option<T>) -> String {
    value.map_or_else(|| "?".to_owned(), |value| value.to_string())
}

pub fn hosts(count: usize) -> String {
    format!("{count} host{}", if count == 1 { "" } else { "s" })
}

/// As `df -h` writes it.
pub fn size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog(1024) as usize).min(5);
    let (amount, unit) = (bytes as f64 / 1024f64.powi(power as i32), ["", "K", "M", "G", "T", "P"][power]);
    if power > 0 && amount < 10.0 { format!("{amount:.1}{unit}") } else { format!("{amount:.0}{unit}") }
}

/// A length of time in its largest unit that gives two or more.
pub fn span(seconds: u64) -> String {
    match seconds {
        0..120 => format!("{seconds} s"),
        120..7_200 => format!("{} min", seconds / 60),
        7_200..172_800 => format!("{} h", seconds / 3_600),
        _ => format!("{} days", seconds / 86_400),
    }
}

/// `host:port`, with brackets around an IPv6 address.
pub fn endpoint(host: impl Display, port: Option<u16>) -> String {
    let host = host.to_string();
    match port {
        Some(port) if host.contains(':') => format!("[{host}]:{port}"),
        Some(port) => format!("{host}:{port}"),
        None => host,
    }
}

/// Groups values by key, in order of first appearance.
pub fn group<K: Hash + Eq, V>(pairs: impl IntoIterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let mut groups = IndexMap::<K, Vec<V>>::new();
    for (key, value) in pairs {
        groups.entry(key).or_default().push(value);
    }
    groups.into_iter().collect()
}

/// Each item once, in order of first appearance.
pub fn distinct<T: Hash + Eq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    items.into_iter().collect::<IndexSet<T>>().into_iter().collect()
}

/// Prints each distinct body once under the hosts that share it, the rarest first.
pub fn fold<'a>(out: &mut String, label: &str, bodies: impl IntoIterator<Item = (String, &'a str)>) {
    let mut groups = group(bodies);
    groups.sort_by_key(|(_, targets)| targets.len());
    // The largest group is what the others differ from, so it is always shown.
    let largest = groups.pop();
    let rest = groups.split_off(groups.len().min(GROUPS));
    let show = |out: &mut String, (body, targets): &(String, Vec<&str>)| {
        put!(out, "== {label}, {}: {} ==", hosts(targets.len()), list(targets, NAMES));
        out.push_str(body);
    };
    groups.iter().for_each(|group| show(out, group));
    if !rest.is_empty() {
        let targets = rest.iter().flat_map(|(_, targets)| targets);
        put!(out, "== {label}, {} more groups not shown: {} ==", rest.len(), list(targets, NAMES));
    }
    largest.iter().for_each(|group| show(out, group));
}

/// Prints the hosts that could not be worked on, those that failed alike together.
pub fn fold_missed<'a>(out: &mut String, failures: impl Iterator<Item = (&'a str, &'a ErrorInfo)>) {
    for (label, members) in group(failures.map(|(target, error)| (error.host_label(), (target, error)))) {
        fold_failures(out, label, members);
    }
}

/// Prints hosts that failed alike together.
pub fn fold_failures<'a>(out: &mut String, label: &str, failures: impl IntoIterator<Item = (&'a str, &'a ErrorInfo)>) {
    let groups = group(failures.into_iter().map(|(target, error)| {
        // The choices on offer differ from host to host, and the caller needs every one.
        let choices = error.detail.as_deref().filter(|_| error.code.starts_with("ACCOUNT_"));
        let anonymous = |text: &str| text.replace(target, "<target>");
        ((&error.code, anonymous(&error.message), choices.map(anonymous)), (target, error))
    }));
    for (_, members) in groups.iter().take(GROUPS) {
        put!(out, "!! {label}, {}: {}", hosts(members.len()), list(members.iter().map(|(target, _)| target), 200));
        if let Some((_, error)) = members.first() {
            put!(out, "  {}{error}", if members.len() > 1 { "the first: " } else { "" });
        }
    }
    if let Some(rest) = groups.get(GROUPS..).filter(|rest| !rest.is_empty()) {
        let members = rest.iter().flat_map(|(_, members)| members);
        put!(out, "!! {label}: {}", list(members.map(|(target, error)| format!("{target} ({})", error.code)), 200));
    }
}

pub fn notes(out: &mut String, warnings: &[String]) {
    for warning in warnings {
        put!(out, "note: {warning}");
    }
}
