//! The reference page, `docs/tools.md`, made from the tables.

use std::fmt::Write;

use castellan_actors::Code;
use serde_json::Value;
use strum::IntoEnumIterator;

use super::validate::{describe, strings};
use super::{Effect, Needs, Tool, Toolset, agents, diag};

/// Every code that a result may have, all of which `docs/errors.md` must explain.
pub fn error_codes() -> Vec<Code> {
    [Code::ALL, agents::codes::ALL, diag::codes::ALL].concat()
}

pub fn markdown() -> String {
    let mut page = String::from(
        "# Tools\n\nGenerated from the tables in `src/tools`; `CASTELLAN_UPDATE_DOCS=1 cargo test` rewrites it. `castellan --list-tools` \
         prints the schemas.\n[Results](results.md) describes the answers, [errors](errors.md) the codes, and \
         [shaping the tool list](registry.md) the permissions and `tree`.\n",
    );
    for toolset in Toolset::iter() {
        let _ = write!(page, "\n## The `{toolset}` toolset\n");
        toolset.tools().iter().for_each(|tool| section(&mut page, tool));
    }
    page
}

fn section(page: &mut String, tool: &Tool) {
    let effect = match tool.effect {
        Effect::Reads | Effect::Observes => "Read-only.",
        Effect::Navigates => "Changes the session only.",
        Effect::Writes => "Changes Castellan's own state only.",
        Effect::Executes => "Runs or stops work.",
    };
    let needs = match tool.needs {
        Needs::Nothing => " Never locked by `requireArm`.",
        Needs::ArmingEnabled => " Listed only with `requireArm`.",
        _ => "",
    };
    let ids: Vec<_> = tool.permissions.iter().map(|permission| format!("`{permission}`")).collect();
    let permission = if ids.is_empty() { "any".to_owned() } else { ids.join(" or ") };
    let _ = write!(page, "\n### {}\n\n{} {effect}{needs} Permission: {permission}.\n", tool.name, tool.about);
    let schema = tool.input_schema();
    if schema["properties"].as_object().is_some_and(|properties| !properties.is_empty()) {
        page.push_str("\n| Argument | Value | Notes |\n|---|---|---|\n");
        rows(page, "", &schema);
    }
}

fn rows(page: &mut String, prefix: &str, schema: &Value) {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let required = if strings(&schema["required"]).any(|required| required == name) { " (required)" } else { "" };
        let default = property.get("default").map(|default| format!(", `{default}` by default")).unwrap_or_default();
        let notes = property["description"].as_str().unwrap_or_default();
        let _ = writeln!(page, "| `{prefix}{name}`{required} | {}{default} | {notes} |", describe(property));
        rows(page, &format!("{prefix}{name}."), property);
        if let Some(item) = property.get("items") {
            rows(page, &format!("{prefix}{name}[]."), item);
        }
    }
}
