//! What the diagnostic tools make of the kernel's tables and systemd's answers, whichever way those were fetched.
//!
//! Names are given as the host wrote them: the caller cleans, masks and cuts them.

pub mod mounts;
pub mod paths;
pub mod ports;
pub mod processes;
#[cfg(test)]
mod tests;
pub mod units;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

pub use crate::parse::network::{Assigned, assigned_addresses};
pub use crate::parse::system::{cores, labelled_number, load_average, os_release_value, uptime_seconds};

/// The text of some small files, by path. One that could not be read is absent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Files(pub BTreeMap<String, String>);

impl Files {
    /// From `grep -H`. Every line starts with its file's path, so no content can pose as another file's.
    pub fn from_grep(output: &str) -> Self {
        let mut files = BTreeMap::<String, String>::new();
        for (path, line) in output.lines().filter(|line| line.starts_with('/')).filter_map(|line| line.split_once(':'))
        {
            files.entry(path.to_owned()).or_default().extend([line, "\n"]);
        }
        Self(files)
    }

    /// Without the final newline.
    pub fn get(&self, path: &str) -> Option<&str> {
        self.0.get(path).map(|text| text.strip_suffix('\n').unwrap_or(text))
    }

    pub fn number(&self, path: &str) -> Option<u64> {
        self.get(path)?.trim().parse().ok()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Memory {
    pub total_bytes: Option<u64>,
    pub available_bytes: Option<u64>,
    pub used_bytes: Option<u64>,
    pub used_percent: Option<f64>,
    pub swap_total_bytes: Option<u64>,
    pub swap_used_bytes: Option<u64>,
}

impl Memory {
    pub fn from_meminfo(meminfo: &str) -> Self {
        let bytes = |label| labelled_number(meminfo, label)?.checked_mul(1024);
        let less = |whole: Option<u64>, part: Option<u64>| Some(whole?.saturating_sub(part?));
        let (total_bytes, swap_total_bytes) = (bytes("MemTotal:"), bytes("SwapTotal:"));
        let available_bytes = bytes("MemAvailable:").or_else(|| bytes("MemFree:"));
        let used_bytes = less(total_bytes, available_bytes);
        Self {
            total_bytes,
            available_bytes,
            used_bytes,
            used_percent: used_bytes.zip(total_bytes).and_then(|(used, total)| percent(used as f64, total as f64)),
            swap_total_bytes,
            swap_used_bytes: less(swap_total_bytes, bytes("SwapFree:")),
        }
    }
}

pub fn rounded(number: f64, decimals: i32) -> f64 {
    let scale = 10f64.powi(decimals);
    (number * scale).round() / scale
}

fn percent(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| rounded(100.0 * part / whole, 1))
}
