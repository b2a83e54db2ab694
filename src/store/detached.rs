//! `detached-jobs.json`: where each detached job runs. Everything here blocks.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::private::{PrivateFile, StoreError};

/// Past this the oldest is forgotten. Its folder stays on its host.
const MAX_JOBS: usize = 1_000;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub id: String,
    /// As the caller named it.
    pub host: String,
    pub target: String,
    pub account: Option<String>,
    pub run_as: Option<String>,
    /// Redacted.
    pub command: String,
    /// In seconds since 1970.
    pub started_at: i64,
    pub token_name: Option<String>,
    pub lines_read: u64,
    /// The request that started it, until the audit has been told of its end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub open_request: Option<String>,
}

impl Record {
    pub fn age(&self) -> Duration {
        Duration::from_secs(Timestamp::now().as_second().saturating_sub(self.started_at).try_into().unwrap_or(0))
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Content {
    jobs: Vec<Record>,
}

pub struct DetachedJobs(PrivateFile<Content>);

impl DetachedJobs {
    pub fn in_directory(directory: &Path) -> Self {
        Self(PrivateFile::at(directory.join("detached-jobs.json")))
    }

    /// Oldest first.
    pub fn list(&self) -> Result<Vec<Record>, StoreError> {
        Ok(self.0.load()?.unwrap_or_default().jobs)
    }

    pub fn add(&self, record: Record) -> Result<(), StoreError> {
        self.change(|jobs| {
            jobs.drain(..(jobs.len() + 1).saturating_sub(MAX_JOBS));
            jobs.push(record);
        })
    }

    pub fn remove(&self, id: &str) -> Result<(), StoreError> {
        self.change(|jobs| jobs.retain(|job| job.id != id))
    }

    pub fn note_read(&self, id: &str, lines: u64) -> Result<(), StoreError> {
        self.change(|jobs| jobs.iter_mut().filter(|job| job.id == id).for_each(|job| job.lines_read = lines))
    }

    /// Only one caller gets it, however many servers see the job's end.
    pub fn take_open_request(&self, id: &str) -> Result<Option<String>, StoreError> {
        let mut request = None;
        self.change(|jobs| request = jobs.iter_mut().find(|job| job.id == id).and_then(|job| job.open_request.take()))?;
        Ok(request)
    }

    fn change(&self, change: impl FnOnce(&mut Vec<Record>)) -> Result<(), StoreError> {
        self.0.change(|content| {
            change(&mut content.jobs);
            Ok(())
        })
    }
}
