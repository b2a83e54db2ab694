//! Assets and accounts as KoKo's tables show them.

use serde::Serialize;

/// KoKo narrows a name or an address to 40 bytes at the least, which leaves more than this on each side of `...`.
const MIN_KEPT_BYTES: usize = 12;

/// One row of the asset list. From v3 on, spaces show as `_` in the name; in the comment they show as `,`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, serde::Deserialize)]
pub struct Asset {
    pub name: String,
    pub address: String,
    pub platform: Option<String>,
    /// The organization column.
    pub node: Option<String>,
    pub comment: Option<String>,
    /// Set if the row came from JumpServer's API, whose names are whole and keep their spaces.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub api: Option<Box<ApiFields>>,
}

/// What only the API says of an asset.
#[derive(Clone, Debug, Default, PartialEq, Serialize, serde::Deserialize)]
pub struct ApiFields {
    pub id: String,
    /// Whole paths, such as `/Default/prod/web`.
    pub nodes: Vec<String>,
    /// As `name=value`.
    pub labels: Vec<String>,
    /// They take a request of their own, so they are there only where something has needed them.
    #[serde(skip)]
    pub accounts: Option<Vec<Account>>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Account {
    pub index: u32,
    pub name: String,
    pub username: String,
}

impl Asset {
    /// Whether any field contains `filter`, in any case. A space also matches what KoKo shows in its place.
    pub fn matches_filter(&self, filter: &str) -> bool {
        let filter = filter.trim().to_lowercase();
        let holds = |field: &str, text: &str| field.to_lowercase().contains(text);
        [Some(&self.name), Some(&self.address), self.platform.as_ref(), self.node.as_ref(), self.comment.as_ref()]
            .into_iter()
            .flatten()
            .any(|field| holds(field, &filter))
            || holds(&self.name, &filter.replace(' ', "_"))
            || self.comment.as_ref().is_some_and(|comment| holds(comment, &filter.replace(' ', ",")))
    }

    /// The other columns are cut differently from page to page, so they cannot identify a row.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.name == other.name && self.address == other.address
    }
}

/// The form in which two spellings of one name are equal: KoKo shows a space as `_`, and case does not count.
pub fn fold_name(name: &str) -> String {
    name.to_lowercase().replace(' ', "_")
}

/// Whether `shown` could be `whole` with `...` in place of its middle. A dot next to the cut gives several readings.
pub(super) fn could_be_cut_from(shown: &str, whole: &str) -> bool {
    shown
        .match_indices('.')
        .filter_map(|(at, _)| Some((&shown[..at], shown[at..].strip_prefix("...")?)))
        .filter(|(start, end)| start.len().min(end.len()) >= MIN_KEPT_BYTES)
        .any(|(start, end)| whole.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)))
}
