//! What grouping, filters and statistics need of one record. It holds no command and no output.

use std::collections::HashMap;
use std::hash::Hash;

use castellan_policy::Risk;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::fields::Fields;
use super::hosts::HostRef;
use super::{EntryConversation, EntryDamage, EntryKind, EntryStatus};
use crate::AuditOperation;

const ID_PREFIX: &str = "req_";

/// What a record is to its request.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Part {
    #[default]
    Ending,
    Intent,
    JobStart,
    /// It needs an approval, and has none.
    Ask,
    Yes,
    No,
    /// A change's diff.
    Plan,
    /// How a change ended as a whole.
    Verdict,
}

/// The bits of [`Row::flags`].
pub(super) mod flag {
    pub const SENT: u16 = 1;
    pub const APPROVED: u16 = 1 << 1;
    pub const ENDS_INTENT: u16 = 1 << 2;
    pub const ENDS_JOB: u16 = 1 << 3;
    /// A probe, or a line of Castellan's own, that ran to its end. Its exit status is an answer and no failure.
    pub const IS_ANSWER: u16 = 1 << 4;
    pub const IN_CHANGE: u16 = 1 << 5;
    pub const HAS_OUTPUT: u16 = 1 << 6;
    pub const REACHED: u16 = 1 << 7;
    pub const UNREACHABLE: u16 = 1 << 8;
    /// It has no `requestId`, so its group is a guess from shorter ids.
    pub const IS_OLD: u16 = 1 << 9;
    /// Its call waits for an approval itself, so it repeats no other and none repeats it.
    pub const WAITS: u16 = 1 << 10;
}

const UNREACHABLE_CODES: [&str; 4] =
    ["ASSET_UNREACHABLE", "ASSET_ENTER_TIMEOUT", "CONNECTION_TIMEOUT", "CONNECTION_LOST"];

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Row {
    pub offset: u64,
    /// When it was written, in milliseconds since 1970.
    pub at: i64,
    pub id: u64,
    /// The same for the records of one call. Zero for a record that stands alone.
    pub group: u64,
    pub length: u32,
    pub duration_ms: u32,
    /// For a record of asking, answering or using an approval: a digest of who asked for what, and where.
    pub subject: u32,
    /// A digest of its `approvalId`, or zero.
    pub approval: u32,
    /// These four are places in the file's [`Tables`].
    pub conversation: u32,
    pub hosts: u32,
    pub operation: u32,
    pub approver: u32,
    pub flags: u16,
    pub part: Part,
    pub status: EntryStatus,
    pub kind: EntryKind,
    pub risk: u8,
    pub damage: Option<EntryDamage>,
}

/// Distinct values, each under a number. The empty value is number 0.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Table<T: Eq + Hash> {
    pub values: Vec<T>,
    #[serde(skip, default = "HashMap::new")]
    numbers: HashMap<T, u32>,
}

impl<T: Default + Eq + Hash> Default for Table<T> {
    fn default() -> Self {
        Self { values: vec![T::default()], numbers: HashMap::new() }
    }
}

impl<T: Clone + Eq + Hash> Table<T> {
    fn number_of(&mut self, value: T) -> u32 {
        if self.numbers.is_empty() {
            self.numbers = self.values.iter().cloned().zip(0..).collect();
        }
        *self.numbers.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() as u32 - 1
        })
    }

    /// `None` for the empty value.
    pub fn get(&self, number: u32) -> Option<&T> {
        self.values.get(number as usize).filter(|_| number != 0)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Tables {
    pub words: Table<String>,
    pub conversations: Table<EntryConversation>,
    pub hosts: Table<Vec<HostRef>>,
    /// The files that `expire-output` records name.
    pub expired: Vec<String>,
    /// For records without a `conversationKey`: the key made up at each conversation's last first record.
    old_keys: HashMap<String, String>,
}

pub(super) fn parse_id(id: &str) -> Option<u64> {
    u64::from_str_radix(id.strip_prefix(ID_PREFIX).filter(|digits| digits.len() == 12)?, 16).ok()
}

pub(super) fn format_id(id: u64) -> String {
    format!("{ID_PREFIX}{id:012X}")
}

/// 48 bits, as an id has.
pub(super) fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> u64 {
    let hash = parts.into_iter().fold(Sha256::new(), |hash, part| hash.chain_update(part).chain_update([0]));
    hash.finalize().first_chunk().map_or(0, |bytes| u64::from_be_bytes(*bytes) >> 16)
}

fn digest_of<const N: usize>(texts: [Option<&str>; N]) -> u64 {
    digest(texts.map(|text| text.unwrap_or_default().as_bytes()))
}

impl Row {
    /// A line without a time of its own gets `previous`, that of the line before it.
    pub fn of(line: &[u8], fields: Option<&Fields>, previous: i64, tables: &mut Tables) -> Self {
        let id_of_line = || digest([line, &previous.to_le_bytes()]);
        let Some(fields) = fields else {
            let (status, kind, damage) = (EntryStatus::Unreadable, EntryKind::Damage, Some(EntryDamage::Torn));
            return Self { at: previous, id: id_of_line(), status, kind, damage, ..Self::default() };
        };
        if fields.operation == AuditOperation::ExpireOutput {
            tables.expired.extend(fields.command().unwrap_or_default().split(' ').map(str::to_owned));
        }
        let request = fields.request_id.as_deref().and_then(parse_id);
        let (id, part, kind) = (request.unwrap_or_else(id_of_line), fields.part(), fields.kind());
        let is_about_approval = fields.is_approved() || matches!(part, Part::Ask | Part::Yes | Part::No);
        let asker = fields.conversation_key.as_deref().or(fields.conversation.as_deref());
        let subject = || digest_of([asker, fields.hostname.as_deref(), fields.command()]);
        let approver = fields.decided_by.as_ref().or(fields.approved_by.as_ref()).filter(|_| is_about_approval);
        let time = fields.timestamp.as_deref().and_then(|time| time.parse::<Timestamp>().ok());
        let conversation = tables.conversation_of(fields, id);
        Self {
            at: time.map_or(previous, |time| time.as_millisecond()),
            id,
            group: request.unwrap_or_else(|| old_group(fields)),
            duration_ms: fields.duration_ms().map_or(0, |millis| millis.try_into().unwrap_or(u32::MAX)),
            subject: if is_about_approval { subject() as u32 | 1 } else { 0 },
            approval: fields.approval_id.as_deref().map_or(0, |id| digest_of([Some(id)]) as u32 | 1),
            conversation: tables.conversations.number_of(conversation),
            hosts: tables.hosts.number_of(HostRef::all_of(fields)),
            operation: tables.words.number_of(fields.operation.as_str().to_owned()),
            approver: approver.map_or(0, |approver| tables.words.number_of(approver.clone())),
            flags: flags_of(fields),
            part,
            status: fields.status(),
            kind,
            risk: fields.risk() as u8,
            ..Self::default()
        }
    }

    pub fn has(&self, flag: u16) -> bool {
        self.flags & flag != 0
    }

    pub fn risk(&self) -> Risk {
        Risk::ALL.get(usize::from(self.risk)).copied().unwrap_or(Risk::Unknown)
    }

    pub fn began(&self) -> i64 {
        self.at.saturating_sub(self.duration_ms.into())
    }
}

fn flags_of(fields: &Fields) -> u16 {
    let is_unreachable = fields.error_code.as_deref().is_some_and(|code| UNREACHABLE_CODES.contains(&code));
    let has_entered = fields.hostname.is_some() && fields.status() == EntryStatus::Ok && !fields.is_by_person();
    let flags = [
        (flag::SENT, fields.was_sent()),
        (flag::APPROVED, fields.is_approved()),
        (flag::ENDS_INTENT, fields.intent_id.is_some() && fields.part() != Part::Intent),
        (flag::ENDS_JOB, fields.operation == AuditOperation::JobStop),
        (flag::IS_ANSWER, fields.is_internal() && fields.exit_code.is_some()),
        (flag::IN_CHANGE, fields.change_id().is_some()),
        (flag::HAS_OUTPUT, fields.output.is_some()),
        (flag::REACHED, !is_unreachable && (has_entered || (fields.was_sent() && fields.hostname.is_some()))),
        (flag::UNREACHABLE, is_unreachable),
        (flag::WAITS, fields.waits),
        (flag::IS_OLD, fields.request_id.is_none()),
    ];
    flags.into_iter().filter(|(_, is_set)| *is_set).fold(0, |all, (flag, _)| all | flag)
}

fn old_group(fields: &Fields) -> u64 {
    let is_of_job =
        matches!(fields.operation, AuditOperation::JobStart | AuditOperation::JobStop | AuditOperation::Intent);
    match (&fields.batch_id, &fields.task_id, &fields.intent_id) {
        (Some(batch), ..) => digest_of([Some(batch), fields.tool_call_id.as_deref()]),
        (_, Some(job), _) if is_of_job => digest_of([Some(job)]),
        (.., Some(intent)) => digest_of([Some(intent)]),
        _ => 0,
    }
}

impl Tables {
    /// Older records have no key. There a process's first record, whose `sequence` is 1, starts a conversation.
    fn conversation_of(&mut self, fields: &Fields, id: u64) -> EntryConversation {
        let name = fields.conversation.clone().unwrap_or_default();
        let key = match &fields.conversation_key {
            Some(key) => key.clone(),
            None if fields.conversation.is_none() && fields.kind() == EntryKind::Control => {
                return EntryConversation::default();
            }
            None => {
                if fields.sequence == Some(1) {
                    self.old_keys.remove(&name);
                }
                self.old_keys.entry(name.clone()).or_insert_with(|| format!("con_{id:012X}")).clone()
            }
        };
        let Fields { client, folder, token_name, .. } = fields;
        EntryConversation { key, name, client: client.clone(), folder: folder.clone(), token_name: token_name.clone() }
    }
}
