//! Presents a report within the limits of an answer, and leaves the whole of it in the survey's job.

use std::collections::HashMap;
use std::io::{self, BufWriter, Write};

use castellan_actors::{Code, Conversation, Failure, ResultWriter};
use castellan_facts::{Report, STRUCTURED_LIMIT};
use castellan_terminal::output::{INLINE_CHARS, clip};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::tools::fit::{SizeCap, escaped_size, json_within, lines_within};
use crate::tools::reply::fields_of;
use crate::tools::tree::{self, Tree};
use crate::tools::{Context, Reply};

/// Left free in the text for the lines that point to jobs.
const POINTER_CHARS: usize = 400;
/// Past this, a host's accounts are found only in its own error.
const MAX_CHOICES_BYTES: usize = 64 << 10;
const MAX_REPEATS_NAMED: usize = 10;

#[derive(Deserialize, JsonSchema, Default, Clone, Copy, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Text,
    Json,
    Mermaid,
}

/// How one tool shows its report.
pub(super) struct Presentation<R> {
    /// Of the survey's job.
    pub description: String,
    pub format: Format,
    /// An argument that a repeat of this call needs besides its account choices.
    pub repeat_with: Option<&'static str>,
    /// A line to put before the JSON of [`Format::Json`].
    pub json_heading: Option<fn(&R) -> String>,
    pub diagram: Option<fn(&R) -> String>,
}

impl<R> Presentation<R> {
    pub fn new(description: String, format: Option<Format>) -> Self {
        Self { description, format: format.unwrap_or_default(), repeat_with: None, json_heading: None, diagram: None }
    }
}

/// Hosts that offer the same accounts, of which the user must choose one.
#[derive(Serialize)]
struct AccountChoice {
    accounts: Value,
    targets: Vec<String>,
}

/// Fields that any survey's result may have.
#[derive(Serialize, Clone, Default)]
#[serde(rename_all = "camelCase")]
struct Extras {
    #[serde(skip_serializing_if = "Option::is_none")]
    check_failed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stopped: Option<bool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    account_choices: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mermaid: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cut: Option<OmittedHosts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    job_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<String>,
}

#[derive(Serialize, Clone)]
#[serde(rename_all = "camelCase")]
struct OmittedHosts {
    kept: usize,
    omitted: usize,
    job_id: String,
}

impl Extras {
    fn added_to(&self, mut result: Value) -> Value {
        if let Some(fields) = result.as_object_mut() {
            fields.extend(fields_of(self));
        }
        result
    }
}

#[derive(Serialize)]
struct Whole<'a, V> {
    #[serde(flatten)]
    view: V,
    #[serde(flatten)]
    extras: &'a Extras,
}

pub(super) struct Answer {
    conversation: Conversation,
    format: Format,
    tree: Option<Tree>,
    cap: Option<SizeCap>,
    notes: Vec<String>,
    choices: Vec<AccountChoice>,
    repeat_with: Option<&'static str>,
    stopped: bool,
}

impl Answer {
    pub fn new(context: &Context, format: Format, notes: Vec<String>, repeat_with: Option<&'static str>) -> Self {
        let (conversation, tree, cap) = (context.conversation.clone(), context.tree.clone(), context.cap);
        Self { conversation, format, tree, cap, notes, choices: Vec::new(), repeat_with, stopped: false }
    }

    pub fn was_stopped(&mut self) {
        self.stopped = true;
        self.notes.push("the survey was stopped; this is what had been gathered".to_owned());
    }

    /// `entered` pairs each target with the name and address of the asset that it led to.
    pub fn note_repeats<'a>(&mut self, entered: impl Iterator<Item = (&'a str, (&'a str, &'a str))>) {
        let mut first_targets = HashMap::new();
        let mut repeats = entered.filter_map(|(target, asset)| {
            let first = *first_targets.entry(asset).or_insert(target);
            (first != target).then(|| format!("{first} and {target} are the same asset, which is counted twice"))
        });
        self.notes.extend(repeats.by_ref().take(MAX_REPEATS_NAMED));
        let more = repeats.count();
        self.notes.extend((more > 0).then(|| format!("{more} more targets repeat an asset")));
    }

    pub fn not_entered(&mut self, target: &str, failure: &Failure) {
        let accounts = failure.facts.iter().find(|(name, _)| *name == "accounts");
        let (Code::AccountSelectionRequired, Some((_, accounts))) = (failure.code, accounts) else { return };
        match self.choices.iter_mut().find(|choice| choice.accounts == *accounts) {
            Some(choice) => choice.targets.push(target.to_owned()),
            None => self.choices.push(AccountChoice { accounts: accounts.clone(), targets: vec![target.to_owned()] }),
        }
    }

    /// Ends `writer`, whose log becomes the uncut result.
    pub fn give<R: Report>(self, report: &R, presentation: &Presentation<R>, mut writer: ResultWriter) -> Reply {
        let mut extras = self.extras(report);
        let diagram = presentation.diagram.filter(|_| self.format == Format::Mermaid).map(|draw| draw(report));
        extras.mermaid = diagram.clone().filter(|diagram| diagram.len() <= INLINE_CHARS);
        if let Some(tree) = &self.tree {
            return self.give_pruned(tree, report, extras, writer);
        }
        let structured = report.structured_within(STRUCTURED_LIMIT.saturating_sub(json!(extras).to_string().len()));

        if structured.is_cut() {
            let job_id = match self.format {
                Format::Json => self.conversation.jobs().keep(writer.job()),
                Format::Text | Format::Mermaid => self.keep_json(report, &writer),
            };
            let kept = report.host_count() - structured.omitted_hosts;
            extras.cut = Some(OmittedHosts { kept, omitted: structured.omitted_hosts, job_id });
        }
        // A cancelled call gets no answer, so a job is the only place left for what was gathered.
        if self.stopped || structured.is_cut() {
            self.conversation.jobs().keep(writer.job());
        }
        let text = match (self.format, diagram) {
            (Format::Json, _) => self.json_text(report, presentation, &extras, &mut writer),
            (_, Some(diagram)) => self.plain_text(report, fenced(&diagram, &structured.value), &extras, &mut writer),
            (_, None) => self.plain_text(report, self.text_of(report), &extras, &mut writer),
        };
        extras.job_id = writer.job().id().map(str::to_owned);
        writer.finish("");
        Reply::new(text, extras.added_to(structured.value))
    }

    /// Folds a fleet of any size whose full text would not reach the model.
    fn text_of(&self, report: &impl Report) -> String {
        let text = report.text();
        let is_too_long = self.cap.is_some_and(|cap| !cap.less(POINTER_CHARS).holds(&text));
        if is_too_long && report.host_count() > 1 { report.folded_text() } else { text }
    }

    /// Prunes before it cuts, so that a few fields of every host can fit where whole hosts would not.
    fn give_pruned(&self, tree: &Tree, report: &impl Report, extras: Extras, writer: ResultWriter) -> Reply {
        let whole = serde_json::to_vec(&Whole { view: report.view(report.host_count()), extras: &extras });
        let pruned = whole.and_then(|json| tree.prune(&mut serde_json::Deserializer::from_slice(&json)));
        let mut pruned = pruned.unwrap_or_else(|error| json!({"ok": false, "message": error.to_string()}));
        tree::keep_warnings(&mut pruned, &json!(extras));
        if self.stopped {
            self.conversation.jobs().keep(writer.job());
        }
        if self.cap.is_none() {
            return tree::within_limits(pruned, &self.conversation, writer);
        }
        // It is cut when it is fitted to its client.
        let text = format!("{pruned:#}");
        writer.finish(&text);
        Reply { is_final: true, ..Reply::new(text, pruned) }
    }

    fn extras(&self, report: &impl Report) -> Extras {
        let (account_choices, next) = self.account_question().unzip();
        let (check_failed, stopped) = ((report.failed() || self.stopped).then_some(true), self.stopped.then_some(true));
        Extras { check_failed, stopped, notes: self.notes.clone(), account_choices, next, ..Extras::default() }
    }

    /// A survey that ends in a failure still asks for the accounts it lacked, and whoever follows its job is told too.
    pub fn fail(self, mut failure: Failure, writer: ResultWriter) -> Failure {
        if let Some((choices, next)) = self.account_question() {
            failure = failure.fact("accountChoices", choices).next(next);
        }
        writer.finish(&Reply::failed(&self.conversation, &failure).text);
        failure
    }

    /// The accounts to choose from, and what to do about them.
    fn account_question(&self) -> Option<(Value, String)> {
        if self.choices.is_empty() {
            return None;
        }
        let hosts: usize = self.choices.iter().map(|choice| choice.targets.len()).sum();
        let also = self.repeat_with.map(|argument| format!(" and {argument}")).unwrap_or_default();
        let mut next = format!(
            "{hosts} host(s) need an account choice: ask the user, then repeat the call with \
             accountByTarget {{\"<target>\": <number>}}{also}"
        );
        let mut bytes = 0;
        let choices = self.choices.iter().map(|choice| json!(choice)).take_while(|choice| {
            bytes += choice.to_string().len();
            bytes <= MAX_CHOICES_BYTES
        });
        let choices: Vec<Value> = choices.collect();
        if let more @ 1.. = self.choices.len() - choices.len() {
            next += &format!(". {more} more sets of accounts are only in their hosts' own errors");
        }
        Some((choices.into(), next))
    }

    fn keep_json(&self, report: &impl Report, survey: &ResultWriter) -> String {
        let survey = survey.job();
        let mut stored =
            self.conversation.jobs().finished_writer(survey.target(), &format!("{} (JSON)", survey.command()));
        let id = self.conversation.jobs().keep(stored.job());
        write_json(&report.view(report.host_count()), &mut stored);
        stored.finish("");
        id
    }

    fn plain_text(&self, report: &impl Report, body: String, extras: &Extras, writer: &mut ResultWriter) -> String {
        let mut footer: String = self.notes.iter().map(|note| format!("\nnote: {note}")).collect();
        footer.extend(extras.next.as_ref().map(|next| format!("\nnext: {next}")));
        let json_job = extras.cut.as_ref().map(|cut| &cut.job_id);
        footer.extend(json_job.map(|id| format!("\nnote: the whole result as JSON is under jobId={id}")));

        let full = report.full_text();
        let folded = self.format == Format::Text && full != body;
        let body = body.trim_end();
        writer.push(body);
        writer.push(&footer);
        if folded {
            writer.push("\n\n--- every host ---\n");
            writer.push(&full);
        }
        let (shown, cut) = match self.cap {
            Some(cap) => {
                (lines_within(body, cap.less(escaped_size(&footer) + POINTER_CHARS)), "cut to fit this client")
            }
            None => {
                (clip(body, INLINE_CHARS.saturating_sub(footer.len() + POINTER_CHARS)).text, "cut to head and tail")
            }
        };
        if folded || shown != body {
            let how = if shown == body { "equal hosts are folded" } else { cut };
            let id = self.conversation.jobs().keep(writer.job());
            footer.push_str(&format!("\nnote: {how}; read all of it with jumpserver_job_read, jobId={id}"));
        }
        shown + &footer
    }

    /// Always valid JSON: indented if that fits, else compact, else with its hosts shortened or cut.
    fn json_text<R: Report>(
        &self,
        report: &R,
        presentation: &Presentation<R>,
        extras: &Extras,
        writer: &mut ResultWriter,
    ) -> String {
        // Each host's own error lists its accounts, and the job's copy is not cut.
        let mut extras = Extras { account_choices: None, cut: None, ..extras.clone() };
        write_json(&Whole { view: report.view(report.host_count()), extras: &extras }, writer);

        let heading = presentation.json_heading.map_or(String::new(), |heading| heading(report) + "\n");
        if let Some(cap) = self.cap.map(|cap| cap.less(escaped_size(&heading))) {
            return heading + &self.json_for_client(report, extras, writer, cap);
        }
        let max_chars = INLINE_CHARS.saturating_sub(heading.len());
        let fitting = report.overview_within(max_chars.saturating_sub(json!(extras).to_string().len()));
        if fitting.is_cut() {
            extras.job_id = Some(self.conversation.jobs().keep(writer.job()));
        }
        let result = extras.added_to(fitting.value);
        let indented = Some(format!("{result:#}")).filter(|json| json.chars().count() <= max_chars);
        heading + &indented.unwrap_or_else(|| result.to_string())
    }

    /// Few whole hosts fit a client's limit, so if any is left out, `summary` holds the folded text about all of them.
    fn json_for_client(&self, report: &impl Report, mut extras: Extras, writer: &ResultWriter, cap: SizeCap) -> String {
        let whole = Some(report.structured()).filter(|structured| !structured.is_cut());
        if let Some(json) = whole.map(|whole| extras.added_to(whole.value).to_string()).filter(|json| cap.holds(json)) {
            return json;
        }
        let id = self.conversation.jobs().keep(writer.job());
        extras.job_id = Some(id.clone());
        extras.summary = Some(lines_within(&report.folded_text(), cap.part(2)));
        let render = |limit| {
            let value = extras.added_to(report.overview_within(limit).value);
            (value.to_string(), value)
        };
        let (json, mut value) = cap.shrink(render, |(json, _)| json);
        if cap.holds(&json) {
            return json;
        }
        // Even without hosts it is too long, so the other fields are cut and the summary is kept.
        let summary = value.as_object_mut().and_then(|fields| fields.shift_remove("summary")).unwrap_or_default();
        let rest = json_within(&value, cap.less(escaped_size(&json!({"summary": summary}).to_string())), Some(&id));
        let mut value: Value = serde_json::from_str(&rest).unwrap_or_default();
        value["summary"] = summary;
        value.to_string()
    }
}

/// A diagram cannot show what is missing from it, so the warnings follow.
fn fenced(diagram: &str, result: &Value) -> String {
    let warnings = result["warnings"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let notes: String = warnings.map(|warning| format!("\nnote: {warning}")).collect();
    format!("```mermaid\n{}\n```{notes}", diagram.trim_end())
}

/// Streams, since a thousand inventories are tens of megabytes.
fn write_json(value: &impl Serialize, writer: &mut ResultWriter) {
    struct Log<'a>(&'a mut ResultWriter);
    impl Write for Log<'_> {
        /// The serialiser writes whole characters, and a `BufWriter` never divides a write.
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.push(&String::from_utf8_lossy(bytes));
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut log = BufWriter::new(Log(writer));
    if let Err(error) =
        serde_json::to_writer_pretty(&mut log, value).map_err(io::Error::from).and_then(|()| log.flush())
    {
        tracing::error!("a survey's result was not stored whole: {error}");
    }
}
