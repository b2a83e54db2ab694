//! Goes from trigger to trigger and asks the detector that each belongs to.

use super::scan::{Hold, Reading, Scan, Span, Text, Wait, is_word};
use super::shell::ShellContext;
use super::site::Site;
use super::tokens;
use super::triggers::{self, MAX_TRIGGER_BYTES, Trigger};
use super::value::{Then, Value};
use super::{assignment, chinese, code, pairs, sql};

#[derive(Clone, Copy, Default)]
pub(super) struct RuleScanner {
    reading: Reading,
    /// Where the next trigger can start.
    pub position: usize,
    /// The value being masked, which is read before any further trigger.
    value: Option<Value>,
    shell: ShellContext,
}

impl RuleScanner {
    pub fn new(reading: Reading) -> Self {
        Self { reading, position: 0, value: None, shell: ShellContext::default() }
    }

    pub fn scan(&mut self, text: Text<'_>, spans: &mut Vec<Span>) -> Hold {
        let mut outcome = self.run(text, spans);
        if text.complete {
            return Hold { secret: text.bytes.len(), prefix: None };
        }
        // A detector that waits may come to nothing, and a trigger in the text it has read may mask before its hold.
        let (mut ahead, mut possible, mut decided) = (*self, Vec::new(), text.bytes.len());
        while let Err(Wait(hold)) = outcome {
            decided = decided.min(hold);
            if ahead.value.take().is_none() {
                ahead.position += 1;
            }
            outcome = ahead.run(text, &mut possible);
        }
        let decided = possible.iter().map(|span| span.start).fold(decided, usize::min);
        Hold { secret: decided, prefix: tokens::unfinished_prefix(text, ahead.position) }
    }

    pub fn forget(&mut self, text: Text<'_>, count: usize) {
        self.shell.forget(text, count);
        self.position -= count;
        if let Some(value) = &mut self.value {
            value.position -= count;
        }
    }

    fn run(&mut self, text: Text<'_>, spans: &mut Vec<Span>) -> Scan<()> {
        loop {
            if let Some(mut value) = self.value {
                self.value = None;
                self.mask(&mut value, text, spans)?;
            }
            let Some((trigger, start, end)) = triggers::find(text.bytes, self.position) else {
                let unfinished = text.bytes.len().saturating_sub(MAX_TRIGGER_BYTES - 1);
                self.position = self.position.max(unfinished);
                return Ok(());
            };
            self.position = start;
            // A value is used where the detector left it. Copying one that was just written stalls the processor.
            match &mut self.detect(text, trigger, start, end, spans) {
                Err(wait) => return Err(*wait),
                Ok(None) => self.position = self.position.max(start + 1),
                Ok(Some(value)) if self.reading == Reading::Command => {
                    self.position = start + 1;
                    self.value = value.in_command(text, self.shell);
                }
                Ok(Some(value)) => self.mask(value, text, spans)?,
            }
        }
    }

    /// Masks `value` and those that follow it. One that the text ends in is kept for the next call.
    fn mask(&mut self, value: &mut Value, text: Text<'_>, spans: &mut Vec<Span>) -> Scan<()> {
        loop {
            let start = value.position;
            let ended = value.advance(text);
            self.position = value.position;
            if value.position > start {
                spans.push(Span { start, end: value.position, kind: value.kind });
            }
            if ended.is_ok() && matches!(value.then, Then::Nothing) {
                return Ok(());
            }
            match ended.and_then(|()| value.following(text)) {
                Ok(Some(next)) => *value = next,
                Ok(None) => return Ok(()),
                Err(wait) => {
                    self.value = Some(*value);
                    return Err(wait);
                }
            }
        }
    }

    #[inline(always)]
    fn detect(
        &mut self,
        text: Text<'_>,
        trigger: Trigger,
        start: usize,
        end: usize,
        spans: &mut Vec<Span>,
    ) -> Scan<Option<Value>> {
        let mut site = Site { text, reading: self.reading, trigger: start, shell: &mut self.shell };
        match trigger {
            Trigger::Name(stem) => assignment::detect(&mut site, stem, end),
            Trigger::ChineseName => chinese::after_label(&mut site, end),
            Trigger::Value => pairs::before_name(&mut site),
            Trigger::Connect => code::argument(&mut site, end, 2),
            Trigger::Row(row) => row.secret(&mut site, end),
            Trigger::Vendor(vendor) => vendor.token(text, start, end),
            Trigger::Hash => tokens::hash(&mut site, end),
            Trigger::Webhook => Ok(Some(tokens::webhook(end))),
            Trigger::Scheme => tokens::after_scheme(text, (start, end), self.reading),
            Trigger::Url => {
                if let Some(span) = tokens::url_credentials(text, end, self.reading)? {
                    spans.push(span);
                    self.position = span.end;
                }
                Ok(None)
            }
            Trigger::OracleLogin => sql::oracle_login(&mut site, end),
            Trigger::OracleConnect => sql::oracle_connect(&mut site, end),
            Trigger::Identified => sql::identified(&mut site, end),
            Trigger::Flag => self.flag(text, start),
            Trigger::Program(program) if program.is_run_at(text, start)? => {
                self.shell.advance(text, start);
                self.shell.program = Some((program, self.shell.quote));
                Ok(None)
            }
            Trigger::Evaluator if !is_word(text.before(start)) => {
                self.shell.advance(text, start);
                self.shell.program = None;
                self.shell.evaluates_again = true;
                Ok(None)
            }
            Trigger::Program(_) | Trigger::Evaluator => Ok(None),
        }
    }

    /// The flag after the blank at `blank`.
    fn flag(&mut self, text: Text<'_>, blank: usize) -> Scan<Option<Value>> {
        if text.after_any(blank + 2, &["c ", "lc ", "ec "])?.is_some() {
            self.shell.advance(text, blank);
            self.shell.evaluates_again |= self.shell.program.is_none();
        }
        if self.shell.program.is_none() {
            return Ok(None);
        }
        let around = self.shell.around(text, blank, self.reading);
        self.shell.program.map_or(Ok(None), |(program, _)| program.password(text, blank + 1, around))
    }
}
