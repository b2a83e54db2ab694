//! The actor that owns the audit log's writer.

use std::time::Duration;

use castellan_audit::{Archived, AuditError, AuditRecord, AuditSettings, Durability, LogWriter, Losses};
use ractor::{Actor, ActorProcessingErr, ActorRef};

const EXPIRE_EVERY: Duration = Duration::from_hours(1);

type Reply<T> = crate::address::Reply<Result<T, AuditError>>;

pub(crate) struct AuditSink(pub Losses);

/// A record is written whether or not its sender still waits for the answer.
pub(crate) enum AuditMessage {
    /// Answered once the record is as durable as was asked.
    Record(Box<AuditRecord>, Durability, Reply<()>),
    /// Archives everything sent before it.
    Archive(Reply<Archived>),
    ExpireOutput,
}

impl Actor for AuditSink {
    type Msg = AuditMessage;
    /// `None` when the log is turned off.
    type State = Option<LogWriter>;
    type Arguments = AuditSettings;

    async fn pre_start(
        &self,
        myself: ActorRef<Self::Msg>,
        settings: AuditSettings,
    ) -> Result<Self::State, ActorProcessingErr> {
        let AuditSettings { path, enabled, keeping } = settings;
        let writer = enabled.then(|| LogWriter::start(path, keeping, self.0.clone())).transpose()?;
        if let Some(writer) = &writer {
            writer.expire_output()?;
            myself.send_interval(EXPIRE_EVERY, || AuditMessage::ExpireOutput);
        }
        Ok(writer)
    }

    async fn handle(
        &self,
        _: ActorRef<Self::Msg>,
        message: AuditMessage,
        writer: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        match (message, writer) {
            (AuditMessage::Record(record, durability, reply), Some(log)) => {
                log.append(record, durability, answer(reply))?
            }
            (AuditMessage::Archive(reply), Some(log)) => log.archive(answer(reply))?,
            (AuditMessage::ExpireOutput, log) => log.iter().try_for_each(LogWriter::expire_output)?,
            (AuditMessage::Record(.., reply), None) => answer(reply)(Ok(())),
            (AuditMessage::Archive(reply), None) => answer(reply)(Ok(Archived::default())),
        }
        Ok(())
    }

    async fn post_stop(&self, _: ActorRef<Self::Msg>, writer: &mut Self::State) -> Result<(), ActorProcessingErr> {
        if let Some(writer) = writer.take() {
            writer.finish().await?;
        }
        Ok(())
    }
}

fn answer<T>(reply: Reply<T>) -> impl FnOnce(Result<T, AuditError>) {
    move |outcome| {
        let _ = reply.send(outcome);
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::PathBuf;

    use castellan_audit::{Verification, VerifyError, tail, verify};
    use serde_json::Value;
    use tokio::sync::oneshot;

    use super::*;

    struct Log {
        path: PathBuf,
        _directory: tempfile::TempDir,
    }

    impl Log {
        fn new() -> Self {
            let directory = tempfile::tempdir().unwrap();
            Self { path: directory.path().join("data/audit.jsonl"), _directory: directory }
        }

        fn intact(&self) -> Verification {
            let verification = verify(&self.path).unwrap();
            assert!(verification.is_intact(), "{verification}");
            verification
        }
    }

    fn record(command: &str) -> AuditRecord {
        AuditRecord { command: Some(command.into()), ..AuditRecord::default() }
    }

    fn commands(records: &[Value]) -> Vec<&Value> {
        records.iter().map(|record| &record["command"]).collect()
    }

    async fn sink(log: &Log, enabled: bool) -> ActorRef<AuditMessage> {
        Actor::spawn(
            None,
            AuditSink(Losses::default()),
            AuditSettings { path: log.path.clone(), enabled, ..Default::default() },
        )
        .await
        .unwrap()
        .0
    }

    fn ask<T>(
        sink: &ActorRef<AuditMessage>,
        message: impl FnOnce(oneshot::Sender<T>) -> AuditMessage,
    ) -> oneshot::Receiver<T> {
        let (reply, answer) = oneshot::channel();
        assert!(sink.cast(message(reply)).is_ok());
        answer
    }

    fn send(sink: &ActorRef<AuditMessage>, command: &str) -> oneshot::Receiver<Result<(), AuditError>> {
        ask(sink, |reply| AuditMessage::Record(Box::new(record(command)), Durability::InFile, reply))
    }

    #[tokio::test]
    async fn an_answer_means_that_the_record_is_in_the_file() {
        let log = Log::new();
        let sink = sink(&log, true).await;
        send(&sink, "plain").await.unwrap().unwrap();
        assert_eq!(log.intact().records, 1);
        ask(&sink, |reply| AuditMessage::Record(Box::new(record("durable")), Durability::OnDisk, reply))
            .await
            .unwrap()
            .unwrap();
        assert_eq!(commands(&tail(&log.path, 9, None).unwrap().records), ["plain", "durable"]);
    }

    #[tokio::test]
    async fn draining_loses_nothing_from_several_writers() {
        let log = Log::new();
        let sinks = [sink(&log, true).await, sink(&log, true).await, sink(&log, true).await];
        let mut archives = Vec::new();
        for number in 1..=3000 {
            drop(send(&sinks[number % 3], "uptime"));
            if number % 700 == 0 {
                archives.push(ask(&sinks[0], AuditMessage::Archive));
            }
        }
        for sink in sinks {
            sink.drain_and_wait(None).await.unwrap();
        }
        let verification = log.intact();
        assert_eq!((verification.records, verification.files.len()), (3000, 5));
        let archived: u64 = archives.iter_mut().map(|answer| answer.try_recv().unwrap().unwrap().records).sum();
        assert_eq!(tail(&log.path, 0, None).unwrap().total, Some(3000 - archived));
    }

    #[tokio::test]
    async fn a_disabled_log_writes_nothing() {
        let log = Log::new();
        let sink = sink(&log, false).await;
        send(&sink, "uptime").await.unwrap().unwrap();
        assert!(!ask(&sink, AuditMessage::Archive).await.unwrap().unwrap().archived);
        assert!(matches!(verify(&log.path), Err(VerifyError::NoLog(_))));
    }

    #[tokio::test]
    async fn a_failed_write_names_the_file_and_the_sink_recovers() {
        let log = Log::new();
        fs::create_dir_all(&log.path).unwrap();
        let sink = sink(&log, true).await;
        assert!(send(&sink, "lost").await.unwrap().unwrap_err().to_string().contains("audit.jsonl"));
        fs::remove_dir(&log.path).unwrap();
        send(&sink, "kept").await.unwrap().unwrap();
        let [gap, kept] = &tail(&log.path, 9, None).unwrap().records[..] else { panic!("not two records") };
        assert!(gap["operation"] == "audit-gap" && gap["lostRecords"] == 1 && kept["sequence"] == 2, "{gap} {kept}");
        log.intact();
    }
}
