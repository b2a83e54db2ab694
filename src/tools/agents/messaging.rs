//! The tools that create sessions and send to them.

use castellan_actors::Failure;
use castellan_agents::{
    AgentError, Agents, Delivery, MAX_MESSAGE_CHARS, Mode, Name, Named, Sent, SessionRecord, excerpt,
};
use castellan_terminal::output::INLINE_CHARS;
use schemars::JsonSchema;
use serde::Deserialize;

use super::codes;
use super::failure;
use super::gate::{CREATE, Id, RESUME, SEND, SessionArguments, act, check_hold, clear, finish_sending, read};
use super::header::{self, Sender};
use crate::tools::{Context, Reply, invalid_arguments};

#[derive(Deserialize, JsonSchema, Default)]
#[serde(rename_all = "camelCase")]
struct MessageArguments {
    #[schemars(length(min = 1, max = MAX_MESSAGE_CHARS))]
    message: String,
    /// Yours, so that it can answer
    from_session_id: Option<Id>,
    from_harness: Option<Id>,
    /// The user asked for this after a stop
    human_requested: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct NameArguments {
    harness: Id,
    #[schemars(length(min = 1, max = 128))]
    name: String,
    /// Absolute
    cwd: String,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct SendArguments {
    #[serde(flatten)]
    session: SessionArguments,
    #[serde(flatten)]
    message: MessageArguments,
    /// sync waits for the answer; steer redirects a running turn
    #[schemars(with = "String", extend("enum" = ["sync", "queue", "steer"], "default" = "sync"))]
    mode: Mode,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ResumeArguments {
    #[serde(flatten)]
    session: SessionArguments,
    #[schemars(length(min = 1, max = MAX_MESSAGE_CHARS))]
    message: Option<String>,
    /// The user asked for this after a stop
    human_requested: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct NewOrResumeArguments {
    #[serde(flatten)]
    name: NameArguments,
    #[serde(flatten)]
    message: MessageArguments,
    #[schemars(with = "String", extend("enum" = ["sync", "queue"], "default" = "sync"))]
    mode: Mode,
    model: Option<Id>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct DeliverArguments {
    session_id: Option<Id>,
    harness: Option<Id>,
    #[schemars(length(min = 1, max = 128))]
    name: Option<String>,
    /// Absolute
    cwd: Option<String>,
    #[serde(flatten)]
    message: MessageArguments,
    #[schemars(extend("default" = "if_missing"))]
    create: Creation,
    /// defer keeps it for an idle session's next turn
    #[schemars(extend("default" = "always"))]
    activation: Activation,
    #[schemars(with = "String", extend("enum" = ["sync", "queue"], "default" = "queue"))]
    mode: Mode,
    model: Option<Id>,
}

impl DeliverArguments {
    /// Every other way to send is a case of `deliver`. This one names no receiver yet.
    fn new(message: MessageArguments, mode: Mode) -> Self {
        let (create, activation) = (Creation::IfMissing, Activation::Always);
        Self { session_id: None, harness: None, name: None, cwd: None, message, create, activation, mode, model: None }
    }
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Creation {
    IfMissing,
    Never,
}

/// What to do with a session that has no turn under way.
#[derive(Deserialize, JsonSchema, PartialEq, Clone, Copy)]
#[serde(rename_all = "snake_case")]
enum Activation {
    Always,
    IfRunning,
    Defer,
}

enum Receiver {
    Existing(Box<SessionRecord>),
    /// To be created once the gate has agreed.
    New(Name),
}

fn new_session(name: &Name) -> String {
    format!("a new {} session named {:?}", name.harness, name.name)
}

fn identified(reply: Reply, session: &SessionRecord) -> Reply {
    reply
        .line("sessionId", Some(session.id.as_str()))
        .line("harness", Some(session.harness.as_str()))
        .field("cwd", session.cwd.as_str())
}

pub(super) async fn create_session(context: Context, arguments: NameArguments) -> Result<Reply, Failure> {
    CREATE.check(&context).await?;
    let agents = context.server.agents()?;
    let name = Name::new(&arguments.harness, &arguments.cwd, &arguments.name).await.map_err(failure)?;
    let taken = |session: SessionRecord| AgentError::NameTaken { name: name.name.clone(), session: session.key() };
    if let Some(session) = read(&context, agents.find_named(&name)).await? {
        return Err(failure(taken(session)));
    }
    let create = async {
        let Named { session, created } = agents.find_or_create(&name).await?;
        if created { Ok(session) } else { Err(taken(session)) }
    };
    let session = act(&context, &CREATE.on(new_session(&name), Some(&name.cwd), "create".to_owned()), create).await?;
    let reply =
        Reply::ok(format!("created {}", session.key())).field("created", true).field("name", name.name.as_str());
    Ok(identified(reply, &session))
}

pub(super) async fn resume_agent(context: Context, arguments: ResumeArguments) -> Result<Reply, Failure> {
    let ResumeArguments { session, message, human_requested } = arguments;
    if let Some(message) = message {
        let message = MessageArguments { message, human_requested, ..MessageArguments::default() };
        return send_message(context, SendArguments { session, message, mode: Mode::Sync }).await;
    }
    RESUME.check(&context).await?;
    let (agents, session) = (context.server.agents()?, session.find(&context).await?);
    let key = session.key();
    let lifting = check_hold(&context, &key, human_requested == Some(true)).await?;
    let action = RESUME.on_session(&session, format!("resume{lifting}"));
    act(&context, &action, agents.resume(&key, !lifting.is_empty())).await?;
    Ok(identified(Reply::ok(format!("{key} is ready for a message")), &session))
}

pub(super) async fn send_message(context: Context, arguments: SendArguments) -> Result<Reply, Failure> {
    let SendArguments { session: SessionArguments { session_id, harness }, message, mode } = arguments;
    deliver(context, DeliverArguments { session_id: Some(session_id), harness, ..DeliverArguments::new(message, mode) })
        .await
}

pub(super) async fn new_or_resume(context: Context, arguments: NewOrResumeArguments) -> Result<Reply, Failure> {
    let NewOrResumeArguments { name: NameArguments { harness, name, cwd }, message, mode, model } = arguments;
    let (harness, name, cwd) = (Some(harness), Some(name), Some(cwd));
    deliver(context, DeliverArguments { harness, name, cwd, model, ..DeliverArguments::new(message, mode) }).await
}

pub(super) async fn deliver(context: Context, arguments: DeliverArguments) -> Result<Reply, Failure> {
    dispatch(&context, &arguments).await.map_err(|failure| match failure.code {
        _ if failure.facts.iter().any(|(name, _)| *name == "delivery") => failure,
        codes::AGENT_NOT_FOUND => failure.fact("delivery", "not_found"),
        _ => failure.fact("delivery", "not_attempted"),
    })
}

async fn receiver(context: &Context, agents: &Agents, to: &DeliverArguments) -> Result<Receiver, Failure> {
    let name = match (to.session_id.as_deref(), to.harness.as_deref(), &to.name, &to.cwd) {
        (Some(_), _, Some(_), _) => return Err(invalid_arguments("give `sessionId` or `name`, not both")),
        (Some(id), harness, ..) => {
            return Ok(Receiver::Existing(read(context, agents.find(id, harness)).await?.into()));
        }
        (None, Some(harness), Some(name), Some(cwd)) => Name::new(harness, cwd, name).await.map_err(failure)?,
        _ => return Err(invalid_arguments("give `sessionId`, or all of `harness`, `name` and `cwd`")),
    };
    match read(context, agents.find_named(&name)).await? {
        Some(session) => Ok(Receiver::Existing(session.into())),
        None if to.create == Creation::Never => {
            Err(failure(AgentError::NotFound { id: name.name.clone(), unasked: Vec::new() }))
        }
        None => Ok(Receiver::New(name)),
    }
}

async fn dispatch(context: &Context, arguments: &DeliverArguments) -> Result<Reply, Failure> {
    let MessageArguments { message, from_session_id, from_harness, human_requested } = &arguments.message;
    let (mode, model, activation) = (arguments.mode, arguments.model.as_deref(), arguments.activation);
    let human_requested = *human_requested == Some(true);
    if message.trim().is_empty() {
        return Err(invalid_arguments("`message` is blank"));
    }
    SEND.check(context).await?;
    let (agents, coordination) = (context.server.agents()?, context.server.coordination()?);
    let sender = Sender::of(context, agents, from_session_id.as_deref(), from_harness.as_deref());
    let (receiver, sender) = tokio::join!(receiver(context, agents, arguments), sender);
    let receiver = receiver?;
    let is_running = matches!(&receiver, Receiver::Existing(session) if session.status.is_busy());
    if activation == Activation::IfRunning && !is_running {
        let skipped = Reply::ok("nothing was sent, because that session has no turn under way");
        let skipped = skipped.line("delivery", Some("skipped_inactive")).field("activated", false);
        return Ok(match &receiver {
            Receiver::Existing(session) => {
                identified(skipped, session).field("sessionStatus", session.status.to_string())
            }
            Receiver::New(_) => skipped,
        });
    }
    let defers = activation == Activation::Defer && !is_running;

    let (harness, target, cwd, lifting) = match &receiver {
        Receiver::New(name) => (name.harness.as_str(), new_session(name), name.cwd.as_str(), ""),
        Receiver::Existing(session)
            if mode != Mode::Queue && sender.as_ref().is_some_and(|sender| sender.is(&session.key())) =>
        {
            return Err(invalid_arguments("a session can send to itself only in mode queue"));
        }
        Receiver::Existing(session) => (
            session.harness.as_str(),
            session.key().to_string(),
            session.cwd.as_str(),
            check_hold(context, &session.key(), human_requested).await?,
        ),
    };
    if let Some(model) = model {
        read(context, agents.check_model(harness, model)).await?;
    }
    let how = if defers { "deferred".to_owned() } else { mode.to_string() };
    let with_model = model.map(|model| format!(", with the model {model}")).unwrap_or_default();
    let text = format!("send ({how}{with_model}{lifting}) from {}: {message}", header::name(sender.as_ref()));
    let underway = clear(context, &SEND.on(target, Some(cwd), text)).await?;

    // Only a stop that the approval showed is lifted.
    let human_requested = human_requested && !lifting.is_empty();
    let outcome = async {
        let prepared = async {
            let named = match &receiver {
                Receiver::Existing(session) => Named { session: (**session).clone(), created: false },
                Receiver::New(name) => agents.find_or_create(name).await?,
            };
            if let Some(model) = model {
                agents.set_model(&named.session.key(), model).await?;
            }
            Ok(named)
        };
        let named: Named = tokio::select! {
            biased;
            () = context.call.must_answer() => Err(AgentError::GivenUp),
            prepared = prepared => prepared,
        }?;
        let key = named.session.key();
        let mut text = format!("{}\n\n{message}", header::header(sender.as_ref(), &key));
        if let Some(news) = coordination.news_for(&named.session).await {
            text.extend(["\n\n", &news]);
        }
        if defers {
            agents.defer(&key, text, human_requested).await?;
            return Ok((named, Sent::new(Delivery::Deferred, "it goes with the session's next turn")));
        }
        agents.send(&key, text, mode, human_requested, context.call.must_answer()).await.map(|sent| (named, sent))
    };
    let outcome = outcome.await.map_err(|error| match failure(error).fact("delivery", "failed") {
        // Whatever else the harness may have done, the message did not leave.
        failure if failure.code == codes::HARNESS_UNAVAILABLE => {
            failure.next("the message was not sent, so it is safe to send again")
        }
        failure => failure,
    });
    finish_sending(underway, outcome.as_ref().map(|(_, sent)| sent)).await;
    outcome.map(|(named, sent)| answer(context, &named, arguments.name.as_deref(), sent))
}

fn answer(context: &Context, named: &Named, name: Option<&str>, sent: Sent) -> Reply {
    let (Named { session, created }, Sent { delivery, note, reply }) = (named, sent);
    let message = format!("message to {}: {note}", session.key());
    let head = match delivery {
        Delivery::AcceptedFailed => {
            Reply::failed(&context.conversation, &Failure::new(codes::AGENT_TURN_FAILED, message))
        }
        _ => Reply::ok(message),
    };
    let advice = (delivery != Delivery::Completed)
        .then_some("do not send it again; agent_info and get_transcript show what follows");
    let reply = reply.map(|reply| excerpt(&reply, INLINE_CHARS));
    identified(head, session)
        .line("delivery", Some(delivery.to_string()))
        .line("next", advice)
        .field("created", *created)
        .field("name", name)
        .field("sessionStatus", session.status.to_string())
        .field("activated", delivery != Delivery::Deferred && !session.status.is_busy())
        .field("reply", reply.as_deref())
        .output(reply.as_deref().unwrap_or_default())
}
