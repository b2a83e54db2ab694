//! Turns a definition into a tool, or says what is wrong with it.

use castellan_facts::runbook::{self, Runbook};
use castellan_policy::template::{Domain, Template};
use castellan_policy::{Classifier, Risk};

use super::parameters::Parameter;
use super::{Action, Candidate, Definition, DefinitionError, OperatorTool, all_leaked, leaked, parameters, run};
use crate::tools::tree::Tree;
use crate::tools::{Effect, Needs, Permission, Registry, Tool};

const MAX_NAME_CHARS: usize = 64;

pub enum Built {
    New(Candidate),
    /// A built-in tool with some attributes changed.
    Adjusted(&'static Tool),
}

pub fn build(
    index: usize,
    definition: &Definition,
    classifier: &Classifier,
    runbooks: &[(String, Runbook)],
) -> Result<Built, DefinitionError> {
    let Definition { name, overrides, ordinal, .. } = definition;
    if name.len() > MAX_NAME_CHARS || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-') {
        let problem = format!("clients accept up to {MAX_NAME_CHARS} letters, digits, _ and -");
        return Err(DefinitionError::new("name", problem));
    }
    let is_new = definition.command.is_some() || definition.runbook.is_some();
    let base = if is_new { new_tool(definition, classifier, runbooks)? } else { built_in(definition)? };
    let tool = &*Box::leak(Box::new(with_attributes(base, definition)?));
    Ok(match is_new {
        true => Built::New(Candidate { index, overrides: *overrides, ordinal: *ordinal, tool }),
        false => Built::Adjusted(tool),
    })
}

fn built_in(definition: &Definition) -> Result<Tool, DefinitionError> {
    let tool = Registry::built_in(&definition.name).ok_or_else(|| {
        DefinitionError::new("name", "is not a built-in tool, and a new one needs a `command` or a `runbook`")
    })?;
    let only_for_new = [
        ("parameters", !definition.parameters.is_empty()),
        ("target", definition.target.is_some()),
        ("targets", definition.targets.is_some()),
        ("timeout", definition.timeout.is_some()),
        ("structuredOutput", definition.structured_output),
        ("annotations", !hints(definition).is_empty()),
    ];
    if let Some((key, _)) = only_for_new.into_iter().find(|(_, is_given)| *is_given) {
        return Err(DefinitionError::new(
            key,
            "cannot change a built-in tool; give a `command` and `override` to replace it",
        ));
    }
    if tool.default_tree.is_none() && (definition.default_tree.is_some() || definition.tree_prune_supported) {
        return Err(DefinitionError::new("defaultTree", format!("{} takes no `tree`", tool.name)));
    }
    Ok(*tool)
}

fn new_tool(
    definition: &Definition,
    classifier: &Classifier,
    runbooks: &[(String, Runbook)],
) -> Result<Tool, DefinitionError> {
    let parameters = parameters::declare(&definition.parameters)?;
    let action = action(definition, &parameters, runbooks)?;
    let templates = match &action {
        Action::Command { template, .. } => std::slice::from_ref(template),
        Action::Runbook { templates, .. } => templates,
    };
    check_use(&parameters, templates)?;
    let (targets, is_runbook) = (targets(definition)?, definition.runbook.is_some());
    let domain =
        |name: &str| parameters.iter().find(|known| known.name == name).map_or(Domain::Text, |known| known.domain);
    // A runbook runs only its READ steps.
    let risk = match &action {
        Action::Command { template, .. } => template.worst_risk(classifier, domain),
        Action::Runbook { .. } => Risk::Read,
    };
    if definition.annotations.destructive_hint == Some(false) && matches!(risk, Risk::Unknown | Risk::Dangerous) {
        let problem = format!("cannot be false for a command that may be {risk}");
        return Err(DefinitionError::new("annotations.destructiveHint", problem));
    }
    let name = leaked(&definition.name);
    Ok(Tool {
        name,
        about: name,
        effect: if risk == Risk::Read { Effect::Reads } else { Effect::Executes },
        hints: hints(definition).leak(),
        needs: Needs::Arming("run-batch-cmd"),
        permissions: &[Permission::Custom],
        takes_confirm: !is_runbook,
        output: definition.structured_output.then_some(run::output_schema(is_runbook)),
        default_tree: (is_runbook || definition.tree_prune_supported).then_some(""),
        is_operator_defined: true,
        handler: Box::leak(Box::new(OperatorTool { parameters, action, targets })),
        ..Tool::PLAIN
    })
}

fn action(
    definition: &Definition,
    parameters: &[Parameter],
    runbooks: &[(String, Runbook)],
) -> Result<Action, DefinitionError> {
    let names = Vec::from_iter(parameters.iter().map(|parameter| parameter.name.as_str()));
    match (&definition.command, &definition.runbook) {
        (Some(command), None) if command.trim().is_empty() => Err(DefinitionError::new("command", "is blank")),
        (Some(command), None) => {
            let template = Template::parse(command, &names).map_err(|error| DefinitionError::new("command", error))?;
            Ok(Action::Command { template, timeout: definition.timeout })
        }
        (None, Some(_)) if definition.timeout.is_some() => {
            Err(DefinitionError::new("timeout", "a runbook's steps have timeouts of their own"))
        }
        (None, Some(name)) => {
            let found = runbook::find(runbooks.iter().map(|(name, runbook)| (name, runbook)), name);
            let (name, runbook) = found.map_err(|error| DefinitionError::new("runbook", error.message))?;
            let templates = runbook.steps.iter().filter_map(|step| {
                let template = Template::parse(step.command.as_ref()?, &names);
                Some(template.map_err(|error| DefinitionError::new("runbook", format!("step {:?}: {error}", step.id))))
            });
            let templates = templates.collect::<Result<_, _>>()?;
            Ok(Action::Runbook { name: name.to_owned(), runbook: runbook.clone(), templates })
        }
        _ => Err(DefinitionError::new("runbook", "give a `command` or a `runbook`, not both")),
    }
}

/// Every parameter is used, and every value that the file lists can be.
fn check_use(parameters: &[Parameter], templates: &[Template]) -> Result<(), DefinitionError> {
    for Parameter { name, schema, domain } in parameters {
        let error = |problem: String| DefinitionError::new(format!("parameters.{name}"), problem);
        if !templates.iter().any(|template| template.uses(name)) {
            return Err(error(format!("is not used; write {{{{{name}}}}} in the command")));
        }
        let listed = if let Domain::OneOf(choices) = *domain { choices } else { &[] };
        for value in listed.iter().copied().chain(schema["default"].as_str()) {
            let fill = |template: &Template| template.fill(|other| if other == name { value } else { "x" }.to_owned());
            let refusal = templates.iter().find_map(|template| fill(template).err());
            refusal.map_or(Ok(()), |refusal| Err(error(format!("{value:?} {}", refusal.problem))))?;
        }
    }
    Ok(())
}

fn targets(definition: &Definition) -> Result<&'static [&'static str], DefinitionError> {
    match (&definition.target, &definition.targets) {
        (Some(_), Some(_)) => Err(DefinitionError::new("targets", "give `target` or `targets`, not both")),
        (Some(target), None) if target.trim().is_empty() => Err(DefinitionError::new("target", "is blank")),
        (Some(target), None) => Ok(all_leaked(&[target.trim().to_owned()])),
        (None, Some(targets)) if targets.is_empty() || targets.iter().any(String::is_empty) => {
            Err(DefinitionError::new("targets", "must name hosts; leave it out to let the caller name any"))
        }
        (None, targets) => Ok(all_leaked(targets.as_deref().unwrap_or_default())),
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

/// What any tool may be given, built in or not.
fn with_attributes(mut tool: Tool, definition: &Definition) -> Result<Tool, DefinitionError> {
    if definition.annotations.read_only_hint.is_some_and(|claimed| claimed != tool.only_reads()) {
        let problem = format!("follows from what the tool can run, and is {}; leave it out", tool.only_reads());
        return Err(DefinitionError::new("annotations.readOnlyHint", problem));
    }
    tool.about = definition.description.as_deref().map_or(tool.about, leaked);
    tool.title = definition.annotations.title.as_deref().map_or(tool.title, leaked);
    let pairs = definition.meta.iter().filter(|(name, _)| !name.trim().is_empty());
    let pairs = pairs.map(|(name, value)| (leaked(name), leaked(value)));
    tool.meta = Vec::from_iter(tool.meta.iter().copied().chain(pairs)).leak();
    if let Some(expression) = &definition.default_tree {
        expression.parse::<Tree>().map_err(|error| DefinitionError::new("defaultTree", error))?;
        tool.default_tree = Some(leaked(expression));
    }
    if let Some(ids) = &definition.permissions {
        let permissions = ids.iter().map(|id| id.parse()).collect::<Result<Vec<Permission>, _>>();
        tool.permissions = match permissions {
            Ok(none) if none.is_empty() => &[Permission::Admin],
            Ok(permissions) => permissions.leak(),
            Err(_) => {
                let known = Permission::ALL.map(Permission::id).join(", ");
                return Err(DefinitionError::new("permissions", format!("expected any of {known}; found {ids:?}")));
            }
        };
    }
    Ok(tool)
}
