mod reading;
mod tampering;
mod writing;

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use jiff::Timestamp;
use serde_json::Value;

use super::*;

const OLD_RECORD: &str = r#"{"timestamp":"2025-01-01T00:00:00.000Z","operation":"exec","result":"COMPLETED"}"#;

struct Log {
    path: PathBuf,
    _directory: tempfile::TempDir,
}

fn record(command: &str) -> AuditRecord {
    AuditRecord { operation: "exec".into(), command: Some(command.into()), ..AuditRecord::default() }
}

fn body(record: &AuditRecord) -> Vec<u8> {
    record.body(Timestamp::UNIX_EPOCH, 1)
}

fn commands(records: &[Value]) -> Vec<&str> {
    records.iter().map(|record| record["command"].as_str().unwrap_or("old")).collect()
}

impl Log {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        Self { path: directory.path().join("data/audit.jsonl"), _directory: directory }
    }

    /// With the commands `c1` to `c<count>`.
    fn of(count: usize) -> Self {
        let log = Self::new();
        log::append(&log.path, (1..=count).map(|n| body(&record(&format!("c{n}")))).collect()).unwrap();
        log
    }

    fn add(&self, command: &str) {
        assert_eq!(log::append(&self.path, vec![body(&record(command))]).unwrap().written, 1);
    }

    fn add_raw(&self, text: impl AsRef<[u8]>) {
        castellan_system::private_file::open_for_append(&self.path).unwrap().write_all(text.as_ref()).unwrap();
    }

    fn archive(&self) -> PathBuf {
        self.path.with_file_name(log::archive(&self.path).unwrap().file.unwrap())
    }

    fn intact(&self) -> Verification {
        let verification = verify(&self.path).unwrap();
        assert!(verification.is_intact(), "{verification}");
        verification
    }
}
