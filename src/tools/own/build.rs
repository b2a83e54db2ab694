//! Turns an entry of `tools` into a tool, or says what is wrong with it.

use std::fmt::Display;

use castellan_facts::runbook;
use castellan_policy::Risk;
use castellan_policy::template::{Domain, Template};
use serde_json::Value;
use strum::VariantNames;

use super::parameters::{self, Parameter};
use super::{Action, Candidate, OperatorTool, leaked, run};
use crate::config::tools::Definition;
use crate::config::{Config, ConfigError};
use crate::tools::tree::Tree;
use crate::tools::{Effect, Needs, Permission, Registry, Tool};

const MAX_NAME_CHARS: usize = 64;
const MAX_PARAMETERS: usize = 32;

pub fn build(config: &Config, index: usize, keys: &Definition) -> Result<Candidate, ConfigError> {
    let entry = Entry { config, index, keys };
    let name = &keys.name;
    if name.len() > MAX_NAME_CHARS || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-') {
        return Err(entry.error("name", format!("clients accept up to {MAX_NAME_CHARS} letters, digits, _ and -")));
    }
    let base = if keys.command.is_some() || keys.runbook.is_some() { entry.new_tool()? } else { entry.built_in()? };
    let tool = Box::leak(Box::new(entry.with_attributes(base)?));
    Ok(Candidate { index, overrides: keys.overrides, ordinal: keys.ordinal, tool })
}

struct Entry<'a> {
    config: &'a Config,
    index: usize,
    keys: &'a Definition,
}

impl Entry<'_> {
    /// `key` is within the entry, such as `parameters.unit`.
    fn error(&self, key: &str, problem: impl Display) -> ConfigError {
        self.config.error(&format!("tools[{}].{key}", self.index), problem)
    }

    fn parameters(&self) -> Result<Vec<Parameter>, ConfigError> {
        if self.keys.parameters.len() > MAX_PARAMETERS {
            return Err(self.error("parameters", format!("has more than {MAX_PARAMETERS} entries")));
        }
        let parse = |(name, parameter): (&String, &Value)| {
            parameters::parse(name, parameter).map_err(|problem| self.error(&format!("parameters.{name}"), problem))
        };
        self.keys.parameters.iter().map(parse).collect()
    }

    fn built_in(&self) -> Result<Tool, ConfigError> {
        let tool = Registry::built_in(&self.keys.name).ok_or_else(|| {
            self.error("name", "is not a built-in tool, and a new one needs a `command` or a `runbook`")
        })?;
        let only_for_new = [
            ("parameters", !self.keys.parameters.is_empty()),
            ("target", self.keys.target.is_some()),
            ("targets", self.keys.targets.is_some()),
            ("timeout", self.keys.timeout.is_some()),
            ("structuredOutput", self.keys.structured_output),
            ("annotations", !hints(self.keys).is_empty()),
        ];
        if let Some((key, _)) = only_for_new.into_iter().find(|(_, is_given)| *is_given) {
            let problem = "cannot change a built-in tool; give a `command` and `override` to replace it";
            return Err(self.error(key, problem));
        }
        if tool.default_tree.is_none() && (self.keys.default_tree.is_some() || self.keys.tree_prune_supported) {
            return Err(self.error("defaultTree", format!("{} takes no `tree`", tool.name)));
        }
        Ok(*tool)
    }

    fn new_tool(&self) -> Result<Tool, ConfigError> {
        let parameters = self.parameters()?;
        let action = self.action(&parameters)?;
        let templates = match &action {
            Action::Command { template, .. } => std::slice::from_ref(template),
            Action::Runbook { templates, .. } => templates,
        };
        self.check_use(&parameters, templates)?;
        let targets = self.targets()?;
        let is_runbook = self.keys.runbook.is_some();
        let domain =
            |name: &str| parameters.iter().find(|known| known.name == name).map_or(Domain::Text, |known| known.domain);
        // A runbook runs only its READ steps.
        let risk = match &action {
            Action::Command { template, .. } => template.worst_risk(&self.config.classifier, domain),
            Action::Runbook { .. } => Risk::Read,
        };
        if self.keys.annotations.destructive_hint == Some(false) && matches!(risk, Risk::Unknown | Risk::Dangerous) {
            let problem = format!("cannot be false for a command that may be {risk}");
            return Err(self.error("annotations.destructiveHint", problem));
        }
        let schema: fn() -> Value = if is_runbook { run::runbook_schema } else { run::command_schema };
        let name = leaked(&self.keys.name);
        Ok(Tool {
            name,
            about: name,
            effect: if risk == Risk::Read { Effect::Reads } else { Effect::Executes },
            hints: hints(self.keys).leak(),
            needs: Needs::Arming("run-batch-cmd"),
            permissions: &[Permission::Custom],
            takes_confirm: !is_runbook,
            output: self.keys.structured_output.then_some(schema),
            default_tree: (is_runbook || self.keys.tree_prune_supported).then_some(""),
            is_operator_defined: true,
            handler: Box::leak(Box::new(OperatorTool { parameters, action, targets })),
            ..Tool::PLAIN
        })
    }

    fn action(&self, parameters: &[Parameter]) -> Result<Action, ConfigError> {
        let names = Vec::from_iter(parameters.iter().map(|parameter| parameter.name.as_str()));
        match (&self.keys.command, &self.keys.runbook) {
            (Some(command), None) if command.trim().is_empty() => Err(self.error("command", "is blank")),
            (Some(command), None) => {
                let template = Template::parse(command, &names).map_err(|error| self.error("command", error))?;
                Ok(Action::Command { template, timeout: self.keys.timeout })
            }
            (None, Some(_)) if self.keys.timeout.is_some() => {
                Err(self.error("timeout", "a runbook's steps have timeouts of their own"))
            }
            (None, Some(name)) => {
                let found = runbook::find(self.config.runbooks.iter().map(|(name, runbook)| (name, runbook)), name);
                let (name, runbook) = found.map_err(|error| self.error("runbook", error.message))?;
                let templates = runbook.steps.iter().filter_map(|step| {
                    let template = Template::parse(step.command.as_ref()?, &names);
                    Some(template.map_err(|error| self.error("runbook", format!("step {:?}: {error}", step.id))))
                });
                let templates = templates.collect::<Result<_, _>>()?;
                Ok(Action::Runbook { name: name.to_owned(), runbook: runbook.clone(), templates })
            }
            _ => Err(self.error("runbook", "give a `command` or a `runbook`, not both")),
        }
    }

    /// Every parameter is used, and every value that the file lists can be.
    fn check_use(&self, parameters: &[Parameter], templates: &[Template]) -> Result<(), ConfigError> {
        for Parameter { name, schema, domain } in parameters {
            let error = |problem: String| self.error(&format!("parameters.{name}"), problem);
            if !templates.iter().any(|template| template.uses(name)) {
                return Err(error(format!("is not used; write {{{{{name}}}}} in the command")));
            }
            let listed = if let Domain::OneOf(choices) = *domain { choices } else { &[] };
            for value in listed.iter().copied().chain(schema["default"].as_str()) {
                let fill =
                    |template: &Template| template.fill(|other| if other == name { value } else { "x" }.to_owned());
                let refusal = templates.iter().find_map(|template| fill(template).err());
                refusal.map_or(Ok(()), |refusal| Err(error(format!("{value:?} {}", refusal.problem))))?;
            }
        }
        Ok(())
    }

    fn targets(&self) -> Result<Vec<String>, ConfigError> {
        match (&self.keys.target, &self.keys.targets) {
            (Some(_), Some(_)) => Err(self.error("targets", "give `target` or `targets`, not both")),
            (Some(target), None) if target.trim().is_empty() => Err(self.error("target", "is blank")),
            (Some(target), None) => Ok(vec![target.trim().to_owned()]),
            (None, Some(targets)) if targets.is_empty() || targets.iter().any(String::is_empty) => {
                Err(self.error("targets", "must name hosts; leave it out to let the caller name any"))
            }
            (None, targets) => Ok(targets.clone().unwrap_or_default()),
        }
    }

    /// What any tool may be given, built in or not.
    fn with_attributes(&self, mut tool: Tool) -> Result<Tool, ConfigError> {
        if self.keys.annotations.read_only_hint.is_some_and(|claimed| claimed != tool.only_reads()) {
            let problem = format!("follows from what the tool can run, and is {}; leave it out", tool.only_reads());
            return Err(self.error("annotations.readOnlyHint", problem));
        }
        tool.about = self.keys.description.as_deref().map_or(tool.about, leaked);
        tool.title = self.keys.annotations.title.as_deref().map_or(tool.title, leaked);
        let pairs = self.keys.meta.iter().filter(|(name, _)| !name.trim().is_empty());
        tool.meta = Vec::from_iter(pairs.map(|(name, value)| (leaked(name), leaked(value)))).leak();
        if let Some(expression) = &self.keys.default_tree {
            expression.parse::<Tree>().map_err(|error| self.error("defaultTree", error))?;
            tool.default_tree = Some(leaked(expression));
        }
        if let Some(ids) = &self.keys.permissions {
            let known = Permission::VARIANTS.join(", ");
            let unknown = |_| self.error("permissions", format!("expected any of {known}; found {ids:?}"));
            let permissions: Vec<Permission> =
                ids.iter().map(|id| id.parse().map_err(unknown)).collect::<Result<_, _>>()?;
            tool.permissions = if permissions.is_empty() { &[Permission::Admin] } else { permissions.leak() };
        }
        Ok(tool)
    }
}

fn hints(definition: &Definition) -> Vec<(&'static str, bool)> {
    let given = &definition.annotations;
    let hints = [
        ("destructiveHint", given.destructive_hint),
        ("idempotentHint", given.idempotent_hint),
        ("openWorldHint", given.open_world_hint),
    ];
    hints.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}
