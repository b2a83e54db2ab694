//! What a person has told one conversation about logging in to one account of one asset.
//!
//! The question outlives the call and the channel that met it. Its answer is kept until the conversation closes or the
//! bastion rejects it, so that jobs, surveys and restarted shells need not ask again.

use std::sync::Mutex;

use castellan_system::lock;
use castellan_terminal::koko::Question;
use castellan_transport::asking::{Ask, Asker, Kind, OpenQuestion, PendingQuestions, Unanswered};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::login_failure::question_failure;
use crate::failure::{Code, Failure};

pub(crate) struct AssetAnswers {
    /// The account and the asset, as a person is told them.
    subject: String,
    topic: String,
    known: watch::Sender<Known>,
    asking: Mutex<Option<AbortOnDropHandle<()>>>,
}

#[derive(Default)]
struct Known {
    username: Option<SecretString>,
    password: Option<SecretString>,
    /// KoKo's prompt names the account, so the password is typed at no other.
    password_prompt: Option<String>,
    /// Good for one ticket.
    review_consent: Option<SecretString>,
    was_rejected: bool,
    is_asking: bool,
}

impl AssetAnswers {
    pub fn new(subject: &str) -> Self {
        let topic = format!("asset {:016x}", rand::random::<u64>());
        Self { subject: subject.to_owned(), topic, known: Default::default(), asking: Mutex::default() }
    }

    pub fn asker(&self, questions: &PendingQuestions) -> Asker {
        questions.asker(&self.topic)
    }

    /// Waits only for a person who is at this process's terminal. Otherwise it fails, and the question stays open.
    pub async fn obtain(&self, questions: &PendingQuestions, question: &Question) -> Result<SecretString, Failure> {
        if let Some(answer) = self.recall(question) {
            return Ok(answer);
        }
        if !self.known.borrow().is_asking {
            self.start_asking(self.asker(questions), question.clone());
        }
        let mut known = self.known.subscribe();
        let answered = async { known.wait_for(|known| !known.is_asking).await.is_ok() };
        self.asker(questions).unless_asked(answered).await.map_err(|question| input_required(questions, &question))?;
        self.recall(question).ok_or_else(|| {
            Failure::new(Code::AssetInputRequired, format!("no answer was given for the login to {}", self.subject))
        })
    }

    /// After the bastion has refused them, so that no wrong password is typed twice.
    pub fn forget(&self) {
        self.known.send_modify(|known| {
            *known = Known { was_rejected: true, is_asking: known.is_asking, ..Known::default() };
        });
    }

    fn recall(&self, question: &Question) -> Option<SecretString> {
        let mut answer = None;
        self.known.send_modify(|known| {
            answer = match question {
                Question::Username => known.username.clone(),
                Question::LoginReview => known.review_consent.take(),
                Question::Password { prompt } => {
                    if known.password_prompt.replace(prompt.clone()).is_some_and(|earlier| earlier != *prompt) {
                        known.password = None;
                    }
                    known.password.clone()
                }
            };
        });
        answer
    }

    fn start_asking(&self, asker: Asker, question: Question) {
        self.known.send_modify(|known| known.is_asking = true);
        let (known, subject) = (self.known.clone(), self.subject.clone());
        let task = tokio::spawn(async move {
            if ask(&asker, &subject, &question, &known).await.is_err() {
                known.send_replace(Known::default());
            }
            known.send_modify(|known| known.is_asking = false);
        });
        *lock(&self.asking) = Some(AbortOnDropHandle::new(task));
    }
}

async fn ask(
    asker: &Asker,
    subject: &str,
    question: &Question,
    known: &watch::Sender<Known>,
) -> Result<(), Unanswered> {
    let again = known.borrow().was_rejected;
    match question {
        // A password is sure to follow, and the person is here now.
        Question::Username => {
            let username = asker.ask(Ask::new(Kind::Username, subject).again(again)).await?;
            let prompt = format!("{}'s password:", username.expose_secret());
            let password = asker.ask(Ask::new(Kind::Password, subject).prompt(&prompt)).await?;
            known.send_replace(Known { username: Some(username), password: Some(password), ..Known::default() });
        }
        Question::Password { prompt } => {
            let password = asker.ask(Ask::new(Kind::Password, subject).prompt(prompt).again(again)).await?;
            known.send_modify(|known| {
                known.password = Some(password);
                known.was_rejected = false;
            });
        }
        Question::LoginReview => {
            let consent = asker.ask(Ask::new(Kind::LoginReview, subject)).await?;
            known.send_modify(|known| known.review_consent = Some(consent));
        }
    }
    Ok(())
}

/// A survey shows only each host's message, so that says how to answer too.
pub(crate) fn input_required(questions: &PendingQuestions, question: &OpenQuestion) -> Failure {
    let mut failure = question_failure(questions, question);
    if !failure.facts.is_empty() {
        failure.message += &format!(" (`castellan approve` and the console show this as {})", question.id);
    }
    Failure { code: Code::AssetInputRequired, ..failure }
}
