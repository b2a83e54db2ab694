//! What all replies of the toolset share: their size, their form, and their words.

use castellan_actors::{Conversation, Failure};
use castellan_terminal::output::{char_count, clip};
use serde_json::{Value, json};

use crate::tools::fit::{SizeCap, keep_text};
use crate::tools::{Context, Reply};

const DEFAULT_CHARS: usize = 8_000;
pub const MIN_CHARS: usize = 1_000;
pub const MAX_CHARS: usize = 200_000;
/// For the line that says where the rest is.
pub const POINTER_CHARS: usize = 100;

/// The core's advice names the `jumpserver` tools and their arguments.
const OWN_WORDS: [(&str, &str); 9] = [
    ("enter the host as that account if the bastion offers it (accountIndex)", "use `as`"),
    ("jumpserver_job_", "job_"),
    ("jumpserver_jobs", "job_read"),
    ("jumpserver_assets", "hosts"),
    ("jumpserver_status", "hosts"),
    (". confirm cannot lift a block", ""),
    (", and confirm:true does not give it", ""),
    ("with its number", "with `account`"),
    ("name the target again, or open a new session, and check", "the next command starts in the home directory; check"),
];

/// How long a reply's text may be.
#[derive(Clone, Copy)]
pub struct Limit {
    pub chars: usize,
    client: Option<SizeCap>,
}

impl Limit {
    pub fn new(arguments: &Value, client: Option<SizeCap>) -> Self {
        let asked = arguments["maxChars"].as_u64().map_or(DEFAULT_CHARS, |chars| chars as usize);
        Self { chars: asked.clamp(MIN_CHARS, MAX_CHARS).min(client.map_or(usize::MAX, SizeCap::bytes)), client }
    }

    pub fn of(context: &Context) -> Self {
        Self::new(&context.arguments, context.cap)
    }

    pub fn less(self, chars: usize) -> Self {
        Self { chars: self.chars.saturating_sub(chars), client: self.client.map(|cap| cap.less(chars)) }
    }

    pub fn holds(self, text: &str) -> bool {
        char_count(text) as usize <= self.chars && self.client.is_none_or(|cap| cap.holds(text))
    }

    /// The text of the largest size up to `most` that fits, or else that of size 0.
    pub fn largest(self, most: usize, render: impl Fn(usize) -> String) -> (usize, String) {
        let whole = render(most);
        if self.holds(&whole) {
            return (most, whole);
        }
        let (mut fits, mut too_large) = (0, most);
        while too_large - fits > 1 {
            let middle = fits.midpoint(too_large);
            if self.holds(&render(middle)) { fits = middle } else { too_large = middle }
        }
        (fits, render(fits))
    }
}

pub fn pointer(job_id: &str) -> String {
    format!("note: cut; job_read with sinceSeq:0 or budget has all of it, jobId={job_id}")
}

pub fn in_own_words(failure: Failure) -> Failure {
    let reword = |text: String| OWN_WORDS.iter().fold(text, |text, (theirs, ours)| text.replace(theirs, ours));
    Failure { message: reword(failure.message), next: failure.next.map(reword), ..failure }
}

/// For a call that got to no host.
pub fn failed(conversation: &Conversation, failure: Failure) -> Reply {
    Reply::failed(conversation, &in_own_words(failure)).field("hosts", json!([]))
}

/// The last step of every reply. A text that is still too long is cut, and kept whole as a job.
pub fn finish(mut reply: Reply, conversation: &Conversation, arguments: &Value, client: Option<SizeCap>) -> Reply {
    let limit = Limit::new(arguments, client);
    if !limit.holds(&reply.text) {
        let id = keep_text(conversation, "a long result", &reply.text);
        let (_, shown) = limit.less(POINTER_CHARS).largest(limit.chars, |chars| clip(&reply.text, chars).text);
        reply.text = format!("{shown}\n{}", pointer(&id));
    }
    reply.is_text_only = arguments["format"] != "json";
    reply
}
