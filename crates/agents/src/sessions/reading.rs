//! Finding sessions and reading them.

use castellan_system::blocking;
use futures::future::join_all;

use super::{Agents, Result, excerpt};
use crate::supervisor::Harness;
use crate::{AgentError, PermissionRequest, SessionKey, SessionRecord, Transcript};

const TITLE_CHARS: usize = 128;
const LAST_MESSAGE_CHARS: usize = 300;
const DESCRIPTION_CHARS: usize = 4000;

#[derive(Debug, Default)]
pub struct Listing {
    /// Newest first.
    pub sessions: Vec<SessionRecord>,
    /// Each harness that could not be listed, and why.
    pub failures: Vec<(String, AgentError)>,
}

impl Agents {
    /// The sessions of one harness, or of all.
    pub async fn list(&self, harness: Option<&str>) -> Result<Listing> {
        let harnesses = self.chosen(harness)?;
        let lists = harnesses.iter().map(|harness| harness.ask(|adapter| async move { adapter.list().await }));
        let mut listing = Listing::default();
        for (list, harness) in join_all(lists).await.into_iter().zip(harnesses) {
            match list {
                Ok(sessions) => {
                    let agents = self.clone();
                    let shown = blocking::run(move |_| Vec::from_iter(sessions.into_iter().map(|s| agents.present(s))));
                    listing.sessions.extend(shown.await);
                }
                Err(error) => listing.failures.push((harness.name().to_owned(), error)),
            }
        }
        listing.sessions.sort_by_key(|record| std::cmp::Reverse(record.last_activity));
        Ok(listing)
    }

    /// Without `harness` all are asked, and an id that two of them know is refused.
    pub async fn find(&self, id: &str, harness: Option<&str>) -> Result<SessionRecord> {
        let answers = join_all(self.chosen(harness)?.into_iter().map(|harness| self.look_up(harness, id))).await;
        let (mut found, mut unasked) = (Vec::new(), Vec::new());
        for answer in answers {
            match answer {
                Ok(record) => found.extend(record),
                Err(error) if harness.is_some() => return Err(error),
                Err(error) => unasked.push(error.to_string()),
            }
        }
        if found.len() > 1 {
            let matches = found.iter().map(SessionRecord::key).collect();
            return Err(AgentError::Ambiguous { what: id.to_owned(), matches });
        }
        found.pop().map(|record| self.present(record)).ok_or(AgentError::NotFound { id: id.to_owned(), unasked })
    }

    /// The record with what only the transcript and the ledger can tell: last message, count and next model.
    pub async fn info(&self, id: &str, harness: Option<&str>) -> Result<SessionRecord> {
        let mut record = self.find(id, harness).await?;
        self.add_last_message(&mut record).await;
        record.model = self.0.ledger.next_model(&record.key()).get().await?.or(record.model);
        Ok(record)
    }

    /// Leaves the record as it is if the transcript cannot be read.
    pub async fn add_last_message(&self, record: &mut SessionRecord) {
        let Ok(transcript) = self.unredacted_transcript(&record.key()).await else { return };
        record.message_count = Some(transcript.messages.len()).filter(|_| !transcript.partial);
        let agents = self.clone();
        let shown = blocking::run(move |_| {
            transcript.last_said().map(|last| excerpt(&agents.redact(&last.text), LAST_MESSAGE_CHARS))
        });
        record.last_message = shown.await;
    }

    pub async fn transcript(&self, session: &SessionKey) -> Result<Transcript> {
        let (mut transcript, agents) = (self.unredacted_transcript(session).await?, self.clone());
        blocking::run(move |_| {
            transcript.messages.iter_mut().for_each(|message| message.text = agents.redact(&message.text));
            Ok(transcript)
        })
        .await
    }

    async fn unredacted_transcript(&self, session: &SessionKey) -> Result<Transcript> {
        let (harness, record) = self.locate(session).await?;
        harness.ask(|adapter| async move { adapter.transcript(&record).await }).await
    }

    /// `None` if the harness does not record which session started which.
    pub async fn children(&self, session: &SessionKey) -> Result<Option<Vec<SessionRecord>>> {
        let (harness, record) = self.locate(session).await?;
        let children = harness.ask(|adapter| async move { adapter.children(&record).await }).await?;
        Ok(children.map(|children| children.into_iter().map(|record| self.present(record)).collect()))
    }

    /// The record as its adapter needs it, unredacted.
    pub(super) async fn locate(&self, session: &SessionKey) -> Result<(&Harness, SessionRecord)> {
        let harness = self.harness(&session.harness)?;
        let record = self.look_up(harness, &session.id).await?;
        Ok((harness, record.ok_or_else(|| AgentError::NotFound { id: session.id.clone(), unasked: Vec::new() })?))
    }

    pub(super) async fn look_up(&self, harness: &Harness, id: &str) -> Result<Option<SessionRecord>> {
        let mut record = harness.ask(|adapter| async move { adapter.get(id).await }).await?;
        record.iter_mut().for_each(|record| self.0.observer.correct(record));
        Ok(record)
    }

    /// The record as it may leave this crate.
    pub(super) fn present(&self, mut record: SessionRecord) -> SessionRecord {
        self.0.observer.correct(&mut record);
        let title = self.redact(&record.title).split_whitespace().collect::<Vec<_>>().join(" ");
        SessionRecord {
            title: excerpt(&title, TITLE_CHARS),
            cwd: self.redact(&record.cwd),
            model: record.model.as_deref().map(|model| self.redact(model)),
            permission_details: record.permission_details.take().map(|request| PermissionRequest {
                description: excerpt(&self.redact(&request.description), DESCRIPTION_CHARS),
                ..request
            }),
            ..record
        }
    }
}
