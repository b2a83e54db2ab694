//! The tools. Each toolset declares its own once, in a table; listing, dispatch and the reference page all follow from it.

/// Declares the module `codes`, with the error codes that only one toolset gives.
macro_rules! toolset_codes {
    ($($name:ident),*) => {
        pub mod codes {
            use castellan_actors::Code;
            $(pub const $name: Code = Code::Toolset(&stringify!($name));)*
            pub const ALL: &[Code] = &[$($name),*];
        }
    };
}

mod admission;
pub mod agents;
mod assets;
mod batch;
pub mod by_person;
mod commands;
mod configured;
mod console;
mod declaration;
mod diag;
pub mod echo;
mod fit;
mod fleet;
mod groups;
mod history;
mod job_read;
mod jobs;
mod notices;
pub mod own;
mod permissions;
pub mod reference;
mod registry;
mod reply;
mod schema;
mod session;
mod sessions;
mod surveys;
mod table;
mod tree;
mod validate;

use std::panic::AssertUnwindSafe;

use castellan_actors::activity::Part;
use castellan_actors::{AuditEntry, Call, CallOptions, Code, Conversation, Dialog, Ending, Failure};
use castellan_audit::AuditOperation;
use castellan_policy::policies::ModeInForce;
use castellan_system::blocking;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

pub use self::configured::ConfiguredTools;
pub use self::declaration::Tool;
use self::declaration::{Effect, Handler, Needs};
pub use self::fit::SizeCap;
pub use self::permissions::{Grants, Permission};
pub use self::registry::{Registry, is_stop};
pub use self::reply::Reply;
use self::tree::Tree;
use crate::config::Config;
pub use crate::config::Toolset;
use crate::server::Server;

/// Everything a handler gets. Its arguments have passed the tool's declared checks.
#[derive(Clone)]
pub struct Context {
    tool: &'static Tool,
    server: Server,
    conversation: Conversation,
    call: Call,
    grants: Grants,
    /// For what every tool shares, such as the audit of a refusal. A handler gets its own as a struct.
    arguments: Value,
    /// The request's `_meta`.
    meta: Map<String, Value>,
    tree: Option<Tree>,
    /// The limit on the text, for a client that gets no structure.
    cap: Option<SizeCap>,
}

impl Context {
    fn parse_arguments<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        serde_path_to_error::deserialize(&self.arguments).map_err(|error| invalid_arguments(&error.to_string()))
    }

    fn config(&self) -> &Config {
        self.server.config()
    }

    /// That of the current target, if there is one.
    fn mode_here(&self) -> ModeInForce {
        let modes = &self.conversation.settings().gate().modes;
        self.conversation.status().place.map_or_else(|| modes.general.clone(), |place| modes.on(&place.host))
    }

    fn redact(&self, text: &str) -> String {
        self.conversation.settings().redactor.redact(text).into_owned()
    }

    fn audit_entry(&self, operation: AuditOperation) -> AuditEntry {
        self.conversation.audit_entry(Some(&self.call), operation)
    }

    /// For a request that is refused before it has a plan. Gives `failure` back once the audit has it.
    async fn refuse(
        &self,
        operation: AuditOperation,
        target: Option<&str>,
        command: Option<&str>,
        failure: Failure,
    ) -> Failure {
        let entry = self.audit_entry(operation).target(target).command(command);
        self.conversation.record(entry, Ending::Refused(failure.clone())).written().await;
        failure
    }

    /// Cuts an over-long reply, unless it is still to be pruned, which may make it fit, or to be fitted to its client.
    async fn within_limits(&self, reply: Reply, description: &'static str, rows: &'static str) -> Reply {
        if self.tree.is_some() || self.cap.is_some() {
            return reply;
        }
        let conversation = self.conversation.clone();
        blocking::run_if_large(reply.text.len(), move |_| reply.within_limits(&conversation, description, rows)).await
    }
}

fn invalid_arguments(problems: &str) -> Failure {
    Failure::new(Code::InvalidArgument, format!("Invalid arguments: {problems}"))
}

fn crashed() -> Failure {
    Failure::new(Code::Failed, "the tool failed unexpectedly; the server's log has the details")
}

/// What a transport knows about one request.
pub struct CallRequest {
    pub id: Option<String>,
    pub arguments: Map<String, Value>,
    pub dialog: Option<Dialog>,
    pub grants: Grants,
    pub meta: Map<String, Value>,
    pub client: ClientTraits,
}

/// How a client differs from the usual.
#[derive(Debug, Clone, Copy, Default)]
pub struct ClientTraits {
    /// Set if its model gets only the text of a result, which must then fit this.
    pub cap: Option<SizeCap>,
    /// Several agents use its one conversation, and cannot be told apart.
    pub shared_by_agents: bool,
}

impl Tool {
    /// Starts a call. The future always gives a reply, even if the handler panics, and must be run to its end.
    pub fn call(
        &'static self,
        server: &Server,
        conversation: &Conversation,
        request: CallRequest,
    ) -> (Call, BoxFuture<'static, Reply>) {
        let CallRequest { id, mut arguments, dialog, grants, meta, client } = request;
        let ClientTraits { cap, shared_by_agents } = client;
        conversation.settings().rules.refresh();
        if shared_by_agents {
            conversation.note_shared_by_agents();
        }
        let registry = &server.tools().registry;
        let reads_jobs = registry.may_read_jobs(&grants);
        let last_step = self.on_call.map(|on_call| on_call(self.name, server, &arguments));
        let checked = self
            .refuse_unsupported(&mut arguments)
            .and_then(|()| validate::check(&registry.input_schema(self), &mut arguments));
        let confirm = arguments.shift_remove("confirm") == Some(Value::Bool(true));
        let chosen_tree = arguments.shift_remove("tree");
        let arguments = Value::Object(arguments);
        // Nobody is asked to approve a call with bad arguments, and sorting a great many of them would be slow.
        let fingerprint = if checked.is_ok() { self.fingerprint(&arguments) } else { String::new() };
        let call = conversation.begin_call(CallOptions { id, tool: Some(self.name), fingerprint, confirm, dialog });
        let underway = conversation.begin_part(&call, Part::Other);
        let checked = checked.and_then(|()| self.tree(chosen_tree.as_ref(), &arguments));
        let tree = checked.clone().unwrap_or_default();
        // A text that is JSON must stay JSON, and the console that the hint links to needs the permission `read`.
        let is_json = self.answers_in_json || tree.is_some() || arguments["format"] == "json";
        let may_hint = !is_json && !self.is_fleet && grants.holds(Permission::Read);
        let server = server.clone();
        let conversation = conversation.clone();
        let common_arguments =
            self.is_fleet.then(|| json!({"format": arguments["format"], "maxChars": arguments["maxChars"]}));
        let about = ["target", "command"].map(|name| arguments[name].as_str().map(str::to_owned));
        let context = Context {
            tool: self,
            server: server.clone(),
            conversation: conversation.clone(),
            call: call.clone(),
            grants,
            arguments,
            meta,
            tree,
            cap,
        };
        let handled = async move {
            admission::check_grants(&context.grants, &context).await?;
            let tree = checked.map_err(|problems| invalid_arguments(&problems))?;
            admission::admit(self.needs, &context).await?;
            // A tool that answers in JSON keeps to limits of its own.
            let limits = (!self.answers_in_json && cap.is_none()).then(|| context.conversation.clone());
            let reply = self.handler.handle(context).await?;
            Ok(match tree {
                Some(tree) => blocking::run(move |_| tree.apply(reply, limits.as_ref())).await,
                None => reply,
            })
        };
        let own_call = call.clone();
        let reply = async move {
            let result = AssertUnwindSafe(handled).catch_unwind().await;
            let result = result.unwrap_or_else(|_| Err(crashed()));
            if let Err(Failure { code, message, .. }) = &result {
                self.record_failure(
                    &conversation,
                    &own_call,
                    about.each_ref().map(Option::as_deref),
                    Some(code.as_str()),
                    message,
                )
                .await;
            }
            drop(underway);
            let reply = result.unwrap_or_else(|failure| {
                if self.is_fleet {
                    return fleet::failed(&conversation, failure);
                }
                let failure = server.tools().registry.without_stray_advice(failure);
                Reply::failed(&conversation, &failure).session_lines(&conversation)
            });
            let reply = match last_step {
                Some(last_step) => last_step(reply).await,
                None => reply,
            };
            let mut notes = own_call.take_notes();
            notes.extend(conversation.take_news());
            notes.extend(server.rules().take_news(conversation.id()).map(|news| conversation.settings().redact(&news)));
            if self.is_fleet {
                notes.extend(server.changes().news().await);
            }
            let reply = notices::with_notes(reply, notes, is_json);
            // The cap leaves space for the notices that are added from here on.
            let reply = match cap {
                _ if let Some(arguments) = common_arguments => fleet::finish(reply, &conversation, &arguments, cap),
                Some(cap) => {
                    let jobs = reads_jobs.then(|| conversation.clone());
                    blocking::run_if_large(reply.text.len(), move |_| reply.fit(cap, self.name, jobs.as_ref())).await
                }
                None => reply,
            };
            let reply = notices::with_audit_warning(reply, &conversation, is_json);
            if may_hint { console::with_hint(reply, &server, &conversation).await } else { reply }
        };
        (call, reply.boxed())
    }

    /// For a failure that no step has recorded, such as a login's. A mistake in the arguments asked nothing of any host.
    async fn record_failure(
        &self,
        conversation: &Conversation,
        call: &Call,
        about: [Option<&str>; 2],
        code: Option<&str>,
        message: &str,
    ) {
        if let Needs::Arming(operation) | Needs::Bastion(operation) | Needs::Person(operation) = self.needs
            && code != Some(Code::InvalidArgument.as_str())
        {
            conversation.record_failure(call, operation.into(), about, code, message).await;
        }
    }

    /// The caller's expression, else the default one. A diagram is not pruned unasked.
    fn tree(&self, chosen: Option<&Value>, arguments: &Value) -> Result<Option<Tree>, String> {
        let default = self.default_tree.filter(|_| arguments["format"] != "mermaid");
        let expression = [chosen.and_then(Value::as_str), default].into_iter().flatten().find(|text| !text.is_empty());
        expression.map(str::parse).transpose().map_err(|error| format!("`tree`: {error}"))
    }

    fn fingerprint(&self, arguments: &Value) -> String {
        let mut sorted = arguments.clone();
        sorted.sort_all_objects();
        let digest = Sha256::digest(format!("{} {sorted}", self.name));
        hex::encode(digest)
    }
}
