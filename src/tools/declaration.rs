//! What is declared of a tool, and how it appears in `tools/list`.

use castellan_actors::{Code, Failure};
use futures::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::schema::{self, NoArguments};
use super::{Context, Permission, Reply};
use crate::server::Server;

#[derive(Clone, Copy)]
pub struct Tool {
    pub name: &'static str,
    pub(super) title: &'static str,
    pub(super) about: &'static str,
    pub(super) effect: Effect,
    /// Annotations that replace those which follow from `effect`. Never `readOnlyHint`.
    pub(super) hints: &'static [(&'static str, bool)],
    pub(super) needs: Needs,
    /// Holding any one is enough.
    pub(super) permissions: &'static [Permission],
    /// A person may be asked to approve a call. This adds the argument `confirm`.
    pub takes_confirm: bool,
    /// Arguments that a tool of this name takes elsewhere, each with what to do instead.
    pub(super) unsupported: &'static [(&'static str, &'static str)],
    /// Becomes the definition's `_meta`.
    pub(super) meta: &'static [(&'static str, &'static str)],
    /// The published `outputSchema`. It must allow missing fields, and so a pruned result or a failure.
    pub(super) output: Option<fn() -> Value>,
    /// `Some` adds the argument `tree`, and is used when a call gives none. Empty keeps everything.
    pub(super) default_tree: Option<&'static str>,
    /// Its text is JSON, to which nothing may be added.
    pub(super) answers_in_json: bool,
    /// It takes the common arguments of the `fleet` toolset, and answers in its form.
    pub is_fleet: bool,
    /// It reads or stops a job, so it is offered wherever another tool can give a job's id.
    pub(super) follows_jobs: bool,
    /// It only ends work, so it is let in when other calls have taken every place.
    pub(super) only_stops: bool,
    pub(super) is_operator_defined: bool,
    pub(super) handler: &'static dyn Handle,
    /// Sees each call's arguments as they were sent, and gives a last step for its reply, even if that is a refusal.
    pub(super) on_call: Option<OnCall>,
}

type OnCall = fn(&'static str, &Server, &Map<String, Value>) -> LastStep;
pub(super) type LastStep = Box<dyn FnOnce(Reply) -> BoxFuture<'static, Reply> + Send>;

/// What a tool takes, and what it does with it.
pub(super) trait Handle: Sync {
    /// Built when asked for, so that a server that is starting or idle pays nothing for it.
    fn input_schema(&self) -> Value;
    fn handle(&'static self, context: Context) -> BoxFuture<'static, Result<Reply, Failure>>;
}

/// A built-in tool's function. The type of its second parameter declares the tool's arguments.
pub(super) struct Handler<A, F>(pub fn(Context, A) -> F);

impl<A: DeserializeOwned + JsonSchema, F: Future<Output = Result<Reply, Failure>> + Send> Handle for Handler<A, F> {
    fn input_schema(&self) -> Value {
        schema::of_arguments::<A>()
    }

    fn handle(&'static self, context: Context) -> BoxFuture<'static, Result<Reply, Failure>> {
        match context.parse_arguments() {
            Ok(arguments) => Box::pin(self.0(context, arguments)),
            Err(failure) => Box::pin(std::future::ready(Err(failure))),
        }
    }
}

/// What a tool may do, as clients are told in its annotations.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    Reads,
    /// Reads a fixed set of facts from one machine.
    Observes,
    /// Changes the session, and twice is the same as once.
    Navigates,
    /// Changes something of Castellan's own.
    Writes,
    /// Runs or stops commands.
    Executes,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Needs {
    Nothing,
    /// Offered only with `requireArm`.
    ArmingEnabled,
    /// Arming, with `requireArm`. A refusal is audited as this operation.
    Arming(&'static str),
    /// The same, and before that a configured bastion.
    Bastion(&'static str),
    /// Nothing, because a person makes the call. A failure is audited as this operation.
    Person(&'static str),
}

impl Tool {
    /// The most cautious value of each attribute, for a declaration to start from.
    pub(super) const PLAIN: Self = Self {
        name: "",
        title: "",
        about: "",
        effect: Effect::Executes,
        hints: &[],
        needs: Needs::Arming("call"),
        permissions: &[Permission::Admin],
        takes_confirm: false,
        unsupported: &[],
        meta: &[],
        output: None,
        default_tree: None,
        answers_in_json: false,
        is_fleet: false,
        follows_jobs: false,
        only_stops: false,
        is_operator_defined: false,
        handler: &Handler(|_, _: NoArguments| async { Err(Failure::new(Code::Failed, "this tool has no handler")) }),
        on_call: None,
    };

    pub fn has_output_schema(&self) -> bool {
        self.output.is_some()
    }

    /// Whether a call could do harm by running a second time.
    pub fn must_not_repeat(&self) -> bool {
        self.takes_confirm || (self.effect == Effect::Executes && !self.only_stops)
    }

    pub(super) fn only_reads(&self) -> bool {
        matches!(self.effect, Effect::Reads | Effect::Observes)
    }

    /// An empty or false value asks for nothing, and is only dropped.
    pub(super) fn refuse_unsupported(&self, arguments: &mut Map<String, Value>) -> Result<(), String> {
        let asks = |value: &Value| ![json!(null), json!(false), json!(""), json!([])].contains(value);
        let given =
            self.unsupported.iter().filter(|(name, _)| arguments.shift_remove(*name).as_ref().is_some_and(asks));
        let problems: Vec<String> =
            given.map(|(name, instead)| format!("`{name}` is not supported: {instead}")).collect();
        if problems.is_empty() { Ok(()) } else { Err(problems.join("; ")) }
    }

    /// The handler's own arguments, and the two that [`Self::call`] takes out before it.
    pub(super) fn input_schema(&self) -> Value {
        let mut schema = self.handler.input_schema();
        if self.takes_confirm {
            let about = "Only after a refusal, once the user has agreed";
            schema["properties"]["confirm"] = json!({"type": "boolean", "description": about});
        }
        if self.is_fleet {
            super::fleet::add_common_arguments(&mut schema);
        }
        if self.default_tree.is_some() {
            let about = "Keeps only these fields, as in a,b[c,d]{0,5}";
            schema["properties"]["tree"] =
                json!({"type": "string", "maxLength": schema::ANY_LENGTH, "description": about});
        }
        schema
    }

    /// This tool's entry in `tools/list`.
    pub fn definition(&self) -> Value {
        let mut definition = json!({"name": self.name, "description": self.about});
        // `json!` would copy these.
        definition["inputSchema"] = schema::published(self.input_schema());
        if self.is_fleet {
            super::fleet::shorten(self.name, &mut definition["inputSchema"]);
        }
        definition["annotations"] = self.annotations();
        if let Some(schema) = self.output {
            definition["outputSchema"] = schema();
        }
        if !self.meta.is_empty() {
            let pairs = self.meta.iter().map(|(name, value)| ((*name).to_owned(), Value::from(*value)));
            definition["_meta"] = pairs.collect::<Map<_, _>>().into();
        }
        definition
    }

    fn annotations(&self) -> Value {
        let mut annotations = match self.effect {
            Effect::Reads => json!({"readOnlyHint": true}),
            Effect::Observes => {
                json!({"readOnlyHint": true, "destructiveHint": false, "idempotentHint": true, "openWorldHint": false})
            }
            effect => json!({
                "readOnlyHint": false,
                "destructiveHint": effect == Effect::Executes,
                "idempotentHint": effect == Effect::Navigates,
            }),
        };
        for (name, value) in self.hints {
            annotations[*name] = (*value).into();
        }
        if !self.title.is_empty() {
            annotations["title"] = self.title.into();
        }
        annotations
    }
}
