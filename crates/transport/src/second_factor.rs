//! What KoKo asks after the first factor: the MFA method, its code, and the login review.

use std::sync::Arc;

use jiff::Timestamp;
use russh::client::KeyboardInteractiveAuthResponse as Reply;
use secrecy::{ExposeSecret, SecretString};

use super::dial::{Cause, Dialer};
use super::guard_file::AttemptLock;
use super::hang_up::HangUpWatch;
use super::link::SshConnection;
use super::notices::past_notices;
use super::rounds::Round;
use super::totp::{USUAL_PERIOD, until_next_step};
use super::{CodeSource, ConnectError, code_command};
use crate::asking::{Ask, Kind};

/// KoKo drops a connection at its sixth failure.
const TRIES_FOR_A_PERSON: usize = 3;
const MAX_ROUNDS: usize = 16;
/// A TOTP code works once, so each process that logs in needs a time step of its own.
const MAX_STEPS_WAITED: usize = 20;
/// Few, because the command may need a security key to be touched each time it runs.
const MAX_COMMAND_RUNS: usize = 3;
const TOTP_METHOD: &str = "OTP";

pub(super) struct SecondFactor<'a> {
    dialer: &'a Arc<Dialer>,
    session: &'a mut SshConnection,
    hang_up: &'a HangUpWatch,
    cause: Cause,
    /// Kept for the next try, should KoKo show its menu again.
    method: Option<String>,
    wrong_answers: usize,
}

impl<'a> SecondFactor<'a> {
    pub async fn pass(
        dialer: &'a Arc<Dialer>,
        session: &'a mut SshConnection,
        hang_up: &'a HangUpWatch,
        cause: Cause,
    ) -> Result<(), ConnectError> {
        let method = dialer.login.credentials.mfa_method.clone();
        let mut dialogue = Self { dialer, session, hang_up, cause, method, wrong_answers: 0 };
        let mut reply = dialogue.start().await?;
        for _ in 0..MAX_ROUNDS {
            reply = match reply {
                Reply::Success => return Ok(()),
                Reply::Failure { partial_success: true, .. } => dialogue.start().await?,
                Reply::Failure { .. } => return Err(refused("it ended the second step without saying why")),
                Reply::InfoRequest { name, instructions, prompts } => match prompts.as_slice() {
                    [only] => dialogue.answer(&name, &instructions, &only.prompt).await?,
                    _ => return Err(refused("it asks several things at once, which JumpServer never does")),
                },
            };
        }
        Err(refused("its questions do not end"))
    }

    async fn answer(&mut self, name: &str, instructions: &str, prompt: &str) -> Result<Reply, ConnectError> {
        let round = Round::read(prompt);
        if round == Round::Unknown {
            self.session.words.add_instruction(name, instructions);
        }
        match round {
            Round::Menu(options) => {
                let number = self.choose(&options).await?;
                self.respond(&number.to_string()).await
            }
            Round::Code { method } => match &self.dialer.login.credentials.codes {
                Some(CodeSource::Totp(_)) if method != TOTP_METHOD => self.code_from_person(&method).await,
                Some(source) => self.code_from(source).await,
                None => self.code_from_person(&method).await,
            },
            Round::Review => self.review().await,
            Round::NoMethod => Err(refused("this user must first set up MFA on its web page")),
            Round::Unknown => {
                let answer = self.ask(self.question(Kind::Other).prompt(prompt)).await?;
                self.session.words.keep_if_needed(prompt);
                let reply = self.respond(answer.expose_secret()).await?;
                match reply {
                    Reply::Failure { partial_success: false, .. } => self.try_again(reply).await,
                    reply => Ok(reply),
                }
            }
        }
    }

    async fn choose(&mut self, options: &[(u32, String)]) -> Result<u32, ConnectError> {
        let names: Vec<&str> = options.iter().map(|(_, name)| name.as_str()).collect();
        let wanted = match self.method.take() {
            Some(method) => method,
            None if self.dialer.login.credentials.codes.is_some() && names.contains(&TOTP_METHOD) => TOTP_METHOD.into(),
            None => self.ask(self.question(Kind::MfaMethod).choices(names.clone())).await?.expose_secret().to_owned(),
        };
        let (number, name) = options
            .iter()
            .find(|(_, name)| name.eq_ignore_ascii_case(&wanted))
            .ok_or_else(|| refused(format!("`mfa.method` is {wanted}, and it offers only {}", names.join(", "))))?;
        self.method = Some(name.clone());
        Ok(*number)
    }

    /// One try: a source that is wrong once will be wrong again.
    async fn code_from(&mut self, source: &CodeSource) -> Result<Reply, ConnectError> {
        let (code, attempt) = self.unused_code(source).await?;
        let reply = self.respond(code.expose_secret()).await?;
        if !accepts_code(&reply) {
            let key = source.key();
            return Err(refused(format!("the code from `{key}` was wrong; check it, and this machine's clock")));
        }
        let source = source.clone();
        self.dialer.on_disk(move |dialer| dialer.codes.accepted(attempt, &source, Timestamp::now())).await;
        Ok(reply)
    }

    async fn unused_code(&mut self, source: &CodeSource) -> Result<(SecretString, AttemptLock), ConnectError> {
        let (tries, period) = match source {
            CodeSource::Totp(totp) => (MAX_STEPS_WAITED, totp.period),
            CodeSource::Command(_) => (MAX_COMMAND_RUNS, USUAL_PERIOD),
        };
        for tried in 0..tries {
            if tried > 0 {
                self.while_connected(tokio::time::sleep(until_next_step(period, Timestamp::now()))).await?;
            }
            let code = match source {
                CodeSource::Totp(totp) => totp.code_at(Timestamp::now()).into(),
                CodeSource::Command(command) => {
                    self.dialer.may_disturb(self.cause)?;
                    let printed = self.while_connected(command.run(code_command::TIME_LIMIT)).await?;
                    printed.map_err(|problem| ConnectError::NoCode { key: source.key(), problem })?
                }
            };
            if let Some(attempt) = self.spend(&code, Some(source.clone())).await? {
                return Ok((code, attempt));
            }
        }
        Err(ConnectError::NoCode { key: source.key(), problem: "gave only codes that were already used".to_owned() })
    }

    async fn code_from_person(&mut self, method: &str) -> Result<Reply, ConnectError> {
        let mut ask = self.question(Kind::MfaCode).prompt(method);
        loop {
            let code = self.ask(ask.clone()).await?;
            if self.spend(&code, None).await?.is_none() {
                ask = Ask { again: true, already_used: true, ..ask };
                continue;
            }
            let reply = self.respond(code.expose_secret()).await?;
            return if accepts_code(&reply) { Ok(reply) } else { self.try_again(reply).await };
        }
    }

    async fn spend(
        &mut self,
        code: &SecretString,
        source: Option<CodeSource>,
    ) -> Result<Option<AttemptLock>, ConnectError> {
        let code = code.clone();
        let spend = move |dialer: &Dialer| dialer.codes.spend(code.expose_secret(), source.as_ref(), Timestamp::now());
        self.dialer.on_disk(spend).await
    }

    /// A wrong answer fails the method, which may then be started again on the same connection.
    async fn try_again(&mut self, reply: Reply) -> Result<Reply, ConnectError> {
        self.wrong_answers += 1;
        match reply {
            _ if self.wrong_answers >= TRIES_FOR_A_PERSON => {
                Err(refused(format!("{TRIES_FOR_A_PERSON} answers were wrong, and seven lock the user out")))
            }
            Reply::Failure { .. } => self.start().await,
            reply => Ok(reply),
        }
    }

    /// After the yes KoKo is silent until a reviewer decides, however long that takes.
    async fn review(&mut self) -> Result<Reply, ConnectError> {
        self.ask(self.question(Kind::LoginReview).again(false)).await?;
        let notice = self.question(Kind::Reviewer).again(false);
        let verdict = tokio::select! {
            biased;
            verdict = self.session.handle.authenticate_keyboard_interactive_respond(vec!["y".to_owned()]) => verdict,
            Err(given_up) = self.dialer.ask(self.cause, notice) => return Err(given_up),
        };
        let SshConnection { handle, words, .. } = &mut *self.session;
        let verdict = self.dialer.verdict(self.cause, words, past_notices(verdict, handle, words)).await?;
        match verdict.map_err(|_| self.dialer.dropped())? {
            Reply::Failure { partial_success: false, .. } => Err(refused("its reviewer rejected the login")),
            reply => Ok(reply),
        }
    }

    async fn start(&mut self) -> Result<Reply, ConnectError> {
        self.exchange(None).await
    }

    async fn respond(&mut self, answer: &str) -> Result<Reply, ConnectError> {
        self.exchange(Some(answer)).await
    }

    /// Without an answer, it starts the method.
    async fn exchange(&mut self, answer: Option<&str>) -> Result<Reply, ConnectError> {
        let (SshConnection { handle, words, .. }, dialer) = (&mut *self.session, self.dialer);
        let exchange = async {
            let reply = match answer {
                Some(answer) => handle.authenticate_keyboard_interactive_respond(vec![answer.to_owned()]).await,
                None => handle.authenticate_keyboard_interactive_start(&dialer.login.username, None).await,
            };
            past_notices(reply, handle, words).await
        };
        dialer.verdict(self.cause, words, exchange).await?.map_err(|_| dialer.dropped())
    }

    fn question(&self, kind: Kind) -> Ask {
        Ask::new(kind, &self.dialer.login.account()).after(&self.session.words).again(self.wrong_answers > 0)
    }

    async fn ask(&self, ask: Ask) -> Result<SecretString, ConnectError> {
        self.while_connected(self.dialer.ask(self.cause, ask)).await?
    }

    async fn while_connected<T>(&self, wait: impl Future<Output = T>) -> Result<T, ConnectError> {
        tokio::select! {
            done = wait => Ok(done),
            () = self.hang_up.hung_up() => Err(self.dialer.dropped()),
        }
    }
}

fn accepts_code(reply: &Reply) -> bool {
    match reply {
        Reply::Success => true,
        Reply::Failure { partial_success, .. } => *partial_success,
        Reply::InfoRequest { prompts, .. } => prompts.iter().all(|next| Round::read(&next.prompt) == Round::Review),
    }
}

fn refused(reason: impl Into<String>) -> ConnectError {
    ConnectError::SecondFactorFailed { reason: reason.into() }
}
