//! Plays the agent's part in the tour: makes each call, and shows it with its approval and its answer.

use std::error::Error;
use std::io;

use castellan_actors::{Conversation, Dialog, Line, Question, Style};
use serde_json::{Map, Value};
use tokio::sync::mpsc;

use crate::cli::{paint, print, question};
use crate::server::{ANONYMOUS, Server};
use crate::tools::{CallRequest, ClientTraits, Reply};

pub type Shown<T> = Result<T, Box<dyn Error>>;

pub struct Guide<'a> {
    server: &'a Server,
    conversation: Conversation,
    /// Somebody sees what is printed, and can answer.
    pub has_person: bool,
    steps: usize,
}

/// A call's answer, or that the person has refused it.
pub enum Answer {
    Given(Reply),
    Refused,
}

pub fn show(style: Style, text: impl Into<String>) -> io::Result<()> {
    print(paint::for_stdout(&[style.line(text.into())]))
}

/// Marks lines as Castellan's own words, as against the tour's.
pub fn quote(lines: impl IntoIterator<Item = Line>) -> io::Result<()> {
    let lines = lines.into_iter().map(|Line { style, text }| style.line(format!("   │ {text}").trim_end().to_owned()));
    print(paint::for_stdout(&Vec::from_iter(lines)))
}

impl<'a> Guide<'a> {
    pub async fn new(server: &'a Server) -> Shown<Self> {
        let has_person = question::has_person() && io::IsTerminal::is_terminal(&io::stdout());
        // The record names whoever approves by this, in place of the system user.
        let approver = if has_person { "you" } else { "demo" };
        let conversation = server.core().conversation(ANONYMOUS, Some(approver)).await?;
        conversation.set_client("demo");
        Ok(Self { server, conversation, has_person, steps: 0 })
    }

    pub fn step(&mut self, title: &str) -> io::Result<()> {
        self.steps += 1;
        print("")?;
        show(Style::Heading, format!("{}. {title}", self.steps))
    }

    /// Ends the tour unless the step has turned out as its title said.
    pub fn require(&self, holds: bool) -> Shown<()> {
        if holds { Ok(()) } else { Err(format!("step {} of the demo did not turn out as told", self.steps).into()) }
    }

    /// For a call that needs no approval. Its answer must hold all of `expected`.
    pub async fn look(&self, tool: &str, arguments: Value, expected: &[&str]) -> Shown<Reply> {
        let Answer::Given(reply) = self.call(tool, arguments).await? else {
            return Err(format!("{tool} should have needed no approval").into());
        };
        self.require(expected.iter().all(|part| reply.text.contains(part)))?;
        Ok(reply)
    }

    pub async fn call(&self, name: &str, arguments: Value) -> Shown<Answer> {
        // A change's steps are left out here, because its approval shows them.
        let brief = arguments
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| !["steps", "check", "checkTimeout", "reason"].contains(&name.as_str()));
        let brief: Vec<String> = brief.map(|(name, value)| format!("{name}: {value}")).collect();
        let more = if arguments.get("steps").is_some() { ", …" } else { "" };
        show(Style::Remark, format!("   {name} {{{}{more}}}", brief.join(", ")))?;

        let tools = self.server.tools();
        let tool = tools.registry.find(name).ok_or_else(|| format!("there is no tool named {name}"))?;
        let (questions, mut asked) = mpsc::channel(1);
        let request = CallRequest {
            id: None,
            arguments: serde_json::from_value(arguments)?,
            dialog: Some(Dialog { questions, ends_request: false, is_terminal: true }),
            grants: tools.grants.clone(),
            meta: Map::new(),
            client: ClientTraits::default(),
        };
        let (_call, mut reply) = tool.call(self.server, &self.conversation, request);
        let mut is_refused = false;
        let reply = loop {
            tokio::select! {
                reply = &mut reply => break reply,
                Some(Question { whole, answer, .. }) = asked.recv() => {
                    quote(whole)?;
                    is_refused = !self.approves().await?;
                    let _ = answer.send(!is_refused);
                }
            }
        };
        quote(reply.text.lines().map(|line| Style::Plain.line(line.to_owned())))?;
        if is_refused {
            self.require(!reply.succeeded())?;
            return Ok(Answer::Refused);
        }
        Ok(Answer::Given(reply))
    }

    async fn approves(&self) -> io::Result<bool> {
        if !self.has_person {
            return show(Style::Warning, "   There is no terminal to ask at, so the demo approves for you.")
                .map(|()| true);
        }
        loop {
            // The end of the input is a no.
            let Some(line) = question::read_line("   Approve? [y]es or [n]o: ".to_owned()).await? else {
                return print("").map(|()| false);
            };
            if let Some(approves) = question::yes_or_no(&line) {
                return Ok(approves);
            }
        }
    }

    /// Lets the person read before more text comes.
    pub async fn pause(&self) -> io::Result<()> {
        if self.has_person {
            question::read_line("\n   Press Enter to go on. ".to_owned()).await?;
        }
        Ok(())
    }
}
