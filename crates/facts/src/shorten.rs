//! Shortens the lists and texts inside a report's hosts, so that its JSON can hold hosts that would not fit whole.

use serde_json::{Value, json};

use crate::text::cut;

/// Rows of a list and characters of a text, from the most to the fewest worth keeping.
pub const LEVELS: [(usize, usize); 4] = [(100, 4_000), (30, 1_000), (10, 300), (3, 120)];
/// These lists are short by nature, and mislead when incomplete.
const KEPT_WHOLE: [&str; 3] = ["profiles", "roles", "probes"];

/// Leaves the report's own fields and lists as they are. `ranked_by` names the figure that decides which rows of a
/// list stay. An object whose list was shortened gets its true length in `totals`.
pub fn shorten(report: &mut Value, level: (usize, usize), ranked_by: &[(&str, &str)]) {
    match report {
        Value::Object(fields) => fields.values_mut().for_each(|field| shorten(field, level, ranked_by)),
        Value::Array(hosts) => {
            hosts.iter_mut().filter(|host| host.is_object()).for_each(|host| inside(host, level, ranked_by))
        }
        _ => {}
    }
}

fn inside(value: &mut Value, level @ (rows, chars): (usize, usize), ranked_by: &[(&str, &str)]) {
    match value {
        Value::String(text) => *text = cut(text, chars),
        Value::Array(items) => items.iter_mut().for_each(|item| inside(item, level, ranked_by)),
        Value::Object(fields) => {
            let mut totals = Vec::new();
            for (name, field) in fields.iter_mut().filter(|(name, _)| !KEPT_WHOLE.contains(&name.as_str())) {
                match field {
                    Value::Array(items) if items.len() > rows => {
                        if let Some((_, figure)) = ranked_by.iter().find(|(list, _)| list == name) {
                            let rank = |item: &Value| item[figure].as_f64().unwrap_or(0.0);
                            items.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
                        }
                        totals.push((name.clone(), items.len()));
                        items.truncate(rows);
                    }
                    // No record has this many fields, so it is a table such as that of the packages.
                    Value::Object(entries) if entries.len() > rows.max(60) => {
                        totals.push((name.clone(), entries.len()));
                        *entries = std::mem::take(entries).into_iter().take(rows).collect();
                    }
                    _ => {}
                }
                inside(field, level, ranked_by);
            }
            for (name, total) in totals {
                if let Value::Object(known) = fields.entry("totals").or_insert(json!({})) {
                    known.entry(name).or_insert(total.into());
                }
            }
        }
        _ => {}
    }
}
