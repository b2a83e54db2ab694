//! A login that the server holds until a person has acted elsewhere: confirmed a push, or opened a link.
//!
//! SSH has no message for this. The server sends a banner, an instruction or nothing, and then does not answer. So a
//! silence counts as such a wait once the server has said something or has been shown a credential. A server that
//! hangs at that point looks the same, and fails after `loginTimeout` instead of `connectTimeout`.

use std::future::pending;
use std::time::Duration;

use castellan_system::clock;

use super::words::{Said, Words, needs_reading};
use super::{Ask, Asker, Kind, Unanswered};

/// A server that answers within this was not waiting for anyone.
const SHORT_SILENCE: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unconfirmed {
    #[error(
        "it was waiting for a person to confirm a push or open a link, and gave no answer within loginTimeout \
         ({seconds} s){quoted}"
    )]
    TimedOut { seconds: u64, quoted: String },
    #[error("a person gave up waiting for its confirmation{quoted}")]
    GivenUp { quoted: String },
}

impl Asker {
    /// Limits a login's wait for its server. `Ok(None)` if the server stays silent for `limit` with no person to wait
    /// for. Time stops while a question is open, and starts afresh after the answer.
    pub async fn within<T>(
        &self,
        limit: Duration,
        subject: &str,
        words: &Words,
        login: impl Future<Output = T>,
    ) -> Result<Option<T>, Unconfirmed> {
        let expiry = async {
            loop {
                tokio::select! {
                    ended = self.await_confirmation(limit, subject, words) => return ended,
                    () = self.until_asking(true) => {}
                }
                self.until_asking(false).await;
            }
        };
        tokio::select! {
            biased;
            done = login => Ok(Some(done)),
            ended = expiry => ended.map_or(Ok(None), Err),
        }
    }

    /// Resolves only when the wait has failed.
    async fn await_confirmation(&self, limit: Duration, subject: &str, words: &Words) -> Option<Unconfirmed> {
        let mut said = words.subscribe();
        let was_addressed = async {
            let _ = said.wait_for(|said| said.is_instruction || needs_reading(&said.text)).await;
            tokio::time::sleep(SHORT_SILENCE).await;
        };
        let is_early = tokio::time::timeout(limit, was_addressed).await.is_ok();
        if said.borrow().text.is_empty() && !said.borrow().has_credential {
            return None;
        }
        let showing = async {
            loop {
                let notice = notice(subject, &said.borrow(), if is_early { limit } else { Duration::ZERO });
                let shown = notice.instructions.clone();
                let said_more = async {
                    let _ = said.wait_for(|said| said.text != shown).await;
                };
                tokio::select! {
                    () = said_more => {}
                    () = self.until_given_up(notice) => return,
                }
            }
        };
        let patience = self.questions.login_timeout();
        Some(match clock::timeout(patience, showing).await {
            Some(()) => Unconfirmed::GivenUp { quoted: words.quoted() },
            None => Unconfirmed::TimedOut { seconds: patience.as_secs(), quoted: words.quoted() },
        })
    }

    async fn until_given_up(&self, notice: Ask) {
        if matches!(self.ask(notice).await, Err(Unanswered::TooMany)) {
            pending::<()>().await;
        }
    }
}

/// A banner with a link may be only a legal notice, and the server may just be slow to check a password. So the call is
/// interrupted for such a link only after `doubt`, or at once if the server has not seen a credential yet.
fn notice(subject: &str, said: &Said, doubt: Duration) -> Ask {
    let delay = if said.is_instruction || !said.has_credential { Duration::ZERO } else { doubt };
    let mut notice = Ask::new(Kind::Confirmation, subject);
    notice.instructions = said.text.clone();
    notice.interrupt_after = needs_reading(&said.text).then_some(delay);
    notice
}
