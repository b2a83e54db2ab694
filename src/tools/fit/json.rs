//! Cuts a JSON object so that it stays JSON.

use serde_json::{Value, json};

use super::SizeCap;

/// Reserved for the fields that announce a cut.
const ANNOUNCEMENT_BYTES: usize = 200;
/// The list in which a diagnostic gives the end of a log. Its newest lines are last, and matter most.
const LOG_LINES: &str = "lines";

/// `value` as compact JSON, cut if need be.
pub fn json_within(value: &Value, cap: SizeCap, job_id: Option<&str>) -> String {
    match value.to_string() {
        whole if cap.holds(&whole) => whole,
        _ => cap.shrink(|limit| cut_fields(value.clone(), limit, job_id).to_string(), String::as_str),
    }
}

/// Shortens the largest fields until the compact JSON is within `limit` bytes: a list by whole elements, a text at its
/// end, anything else by leaving it out. `cut` counts each, and names the job that holds the whole.
pub fn cut_fields(mut value: Value, limit: usize, job_id: Option<&str>) -> Value {
    let size = |value: &Value| value.to_string().len();
    let mut excess = size(&value).saturating_sub(limit.saturating_sub(ANNOUNCEMENT_BYTES));
    let Some(fields) = value.as_object_mut().filter(|_| excess > 0) else { return value };
    let mut largest_first: Vec<_> = fields.iter().map(|(name, field)| (size(field), name.clone())).collect();
    largest_first.sort_by(|a, b| b.cmp(a));
    let mut omitted = serde_json::Map::new();
    for (bytes, name) in largest_first {
        if excess == 0 {
            break;
        }
        let mut count = 0;
        if let Some(Value::Array(items)) = fields.get_mut(&name) {
            let loses_its_start = name == LOG_LINES;
            if loses_its_start {
                items.reverse();
            }
            while let Some(item) = items.pop_if(|_| excess > 0) {
                excess = excess.saturating_sub(size(&item));
                count += 1;
            }
            if loses_its_start {
                items.reverse();
            }
        } else if let Some(Value::String(text)) = fields.get_mut(&name) {
            while let Some(last) = (excess > 0).then(|| text.pop()).flatten() {
                excess = excess.saturating_sub(size(&last.to_string().into()) - 2);
                count += 1;
            }
        } else {
            fields.shift_remove(&name);
            excess = excess.saturating_sub(bytes);
            count = 1;
        }
        omitted.insert(name, count.into());
    }
    fields.insert("truncated".to_owned(), true.into());
    let cut = match job_id {
        Some(id) => json!({"omittedFrom": omitted, "jobId": id}),
        None => json!({"omittedFrom": omitted, "next": "read the rest in parts with `tree`, as in NAME{0,20}"}),
    };
    fields.insert("cut".to_owned(), cut);
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_keeps_its_start() {
        let shortened = cut_fields(json!({"output": "磁\n".repeat(1000), "exitCode": 0}), 1000, Some("job"));
        let kept = shortened["output"].as_str().unwrap();
        assert!(kept.starts_with("磁\n磁") && (700..=1000).contains(&shortened.to_string().len()), "{shortened}");
        assert_eq!(shortened["cut"]["omittedFrom"], json!({"output": 2000 - kept.chars().count()}));
    }
}
