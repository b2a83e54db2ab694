//! An entry as a span. It has the entry's redacted texts, and no output or diff.

use castellan_audit::history::{Entry, EntryStep, StepRole};
use castellan_system::user;
use castellan_terminal::output::first_chars;
use jiff::Timestamp;
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::protocol::{
    Attribute, Event, ExportRequest, KIND_SERVER, List, Resource, ResourceSpans, STATUS_ERROR, Scope, ScopeSpans, Span,
    Status, Value,
};
use crate::history::text;

const MAX_TEXT_CHARS: usize = 4_000;
const MAX_STEP_CHARS: usize = 500;
const MAX_EVENTS: usize = 64;

fn value(json: &Json, max_chars: usize) -> Option<Value> {
    let none = Value::default();
    Some(match json {
        Json::String(text) if !text.is_empty() => Value { text: Some(first_chars(text, max_chars).to_owned()), ..none },
        Json::Bool(flag) => Value { flag: Some(*flag), ..none },
        Json::Number(number) => Value { number: Some(number.as_i64()?), ..none },
        Json::Array(items) if !items.is_empty() => Value {
            list: Some(List { values: items.iter().filter_map(|item| value(item, max_chars)).collect() }),
            ..none
        },
        _ => return None,
    })
}

/// Fields that are null or empty are left out.
fn attributes(object: Json, max_chars: usize) -> Vec<Attribute> {
    let fields = object.as_object().into_iter().flatten();
    fields
        .filter_map(|(key, json)| Some(Attribute { key: key.clone(), value: Some(value(json, max_chars)?) }))
        .collect()
}

fn nanos(time: Timestamp) -> u64 {
    time.as_nanosecond().try_into().unwrap_or_default()
}

pub fn of(mut entry: Entry) -> Span {
    entry.steps.retain(|step| step.role == StepRole::Command || step.lacks_answer());
    let steps = entry.steps.len();
    entry.keep_steps(MAX_EVENTS);
    let (conversation, approval) = (entry.conversation.as_ref(), entry.approval.as_ref());
    let hosts = || entry.hosts.iter();
    let fields = json!({
        "castellan.request.id": entry.id,
        "castellan.kind": entry.kind,
        "castellan.operation": entry.operation,
        "castellan.tool": entry.tool,
        "castellan.what": entry.what,
        "castellan.reason": entry.reason,
        "castellan.hosts": Vec::from_iter(hosts().map(|host| &host.name)),
        "castellan.addresses": Vec::from_iter(hosts().filter_map(|host| host.address.as_ref())),
        "castellan.failed_hosts": Vec::from_iter(hosts().filter(|host| host.status.is_failure()).map(|host| &host.name)),
        "castellan.users": entry.users,
        "castellan.risk": entry.risk.as_str(),
        "castellan.is_change": entry.is_change,
        "castellan.status": entry.status,
        "castellan.exit_code": entry.exit_code,
        "castellan.approval": approval.map(text::answer),
        "castellan.approver": approval.and_then(|approval| approval.approver()),
        "castellan.approved_by": approval.map(|approval| &approval.via),
        "castellan.comment": approval.map(|approval| &approval.comment),
        "castellan.grant.id": approval.map(|approval| &approval.grant_id),
        "castellan.person": entry.person,
        "castellan.stopped_by": entry.stopped_by,
        "castellan.change.id": entry.change_id,
        "castellan.undoes": entry.undoes,
        "castellan.client": conversation.map(|conversation| &conversation.client),
        "castellan.token": conversation.map(|conversation| &conversation.token_name),
        "session.id": conversation.map(|conversation| &conversation.key),
        "error.type": entry.error_code,
    });
    // Derived from the entry, so that a batch which is sent again adds no new spans.
    let ids = Sha256::digest(format!("{} {}", entry.id, entry.started_at));
    let message = first_chars(entry.message.as_deref().unwrap_or(entry.status.into()), MAX_TEXT_CHARS).to_owned();
    Span {
        trace_id: ids[..16].to_vec(),
        span_id: ids[16..24].to_vec(),
        name: entry.tool.clone().unwrap_or_else(|| entry.operation.clone()),
        kind: KIND_SERVER,
        start_nanos: nanos(entry.started_at),
        end_nanos: nanos(entry.started_at).saturating_add(entry.duration_ms.saturating_mul(1_000_000)),
        attributes: attributes(fields, MAX_TEXT_CHARS),
        events: entry.steps.iter().map(event).collect(),
        dropped_events: (steps - entry.steps.len()) as u32,
        status: entry.status.is_failure().then_some(Status { message, code: STATUS_ERROR }),
    }
}

fn event(step: &EntryStep) -> Event {
    let fields = json!({
        "castellan.host": step.host,
        "castellan.user": step.user,
        "castellan.command": step.command,
        "castellan.status": step.status,
        "castellan.exit_code": step.exit_code,
        "castellan.duration_ms": step.duration_ms,
        "error.type": step.error_code,
    });
    Event {
        nanos: nanos(step.started_at),
        name: "castellan.step".to_owned(),
        attributes: attributes(fields, MAX_STEP_CHARS),
    }
}

/// The resource says whose server this is, among the many that report to one collector.
pub fn request(spans: Vec<Span>) -> ExportRequest {
    let server = json!({
        "service.name": "castellan",
        "service.version": env!("CARGO_PKG_VERSION"),
        "host.name": crate::machine::hostname(),
        "process.owner": user::name(),
        "process.pid": std::process::id(),
    });
    let scope_spans = vec![ScopeSpans { scope: Some(Scope { name: "castellan".to_owned() }), spans }];
    let resource = Some(Resource { attributes: attributes(server, MAX_TEXT_CHARS) });
    ExportRequest { resource_spans: vec![ResourceSpans { resource, scope_spans }] }
}
