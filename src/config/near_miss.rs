//! Guesses which declared key an unknown one was meant to be.

use super::schema::Key;

/// No declared name comes close to this, and the comparison is quadratic.
const MAX_NAME_BYTES: usize = 64;

/// Letters and digits only, in lower case: `denied_targets` and `DeniedTargets` fold to the same text.
pub(super) fn fold(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// `_comment`, `$schema`, and keys that were switched off with a leading mark.
pub(super) fn is_comment(name: &str) -> bool {
    name.starts_with(['_', '$', '#', '/']) || name == "comment"
}

pub(super) fn closest<'a>(unknown: &str, keys: &'a [(String, Key)]) -> Option<&'a (String, Key)> {
    if unknown.len() > MAX_NAME_BYTES {
        return None;
    }
    let unknown = fold(unknown);
    let distance = |name: &str| {
        let tolerance = if name.len() < 8 { 1 } else { 2 };
        Some(strsim::osa_distance(&unknown, &fold(name))).filter(|distance| *distance <= tolerance)
    };
    let score = |declared: &'a (String, Key)| {
        let (name, key) = declared;
        Some((std::iter::once(name).chain(&key.mistaken_for).filter_map(|name| distance(name)).min()?, declared))
    };
    keys.iter().filter_map(score).min_by_key(|(distance, _)| *distance).map(|(_, declared)| declared)
}
