//! Planning one host's steps in order, each on the files as the earlier ones leave them.

use std::sync::Arc;

use castellan_actors::{Code, Failure};
use castellan_edits::EditError;
use castellan_policy::files::{Attributes, Entry, Inspection, Look, State, with_path};
use castellan_policy::path::components;
use castellan_system::blocking;
use castellan_terminal::Charset;
use encoding_rs::Encoding;

use super::diff::add_diff;
use super::local_files;
use super::plan::{NewContent, Shared, Wanted, in_step};
use super::shell::HostShell;
use super::step::{Bytes, INLINE_BYTES, PlannedStep, Source, TEXT_BYTES, file_record, state_of};

pub struct Planner<'a> {
    shell: HostShell,
    cwd: &'a str,
    shared: &'a Shared,
    /// Each file as the steps so far leave it, with the path by which it was named.
    files: Vec<(String, Seen)>,
}

#[derive(Clone)]
struct Seen {
    found: Inspection,
    bytes: Option<Arc<[u8]>>,
    charset: Charset,
}

impl<'a> Planner<'a> {
    pub fn new(shell: HostShell, cwd: &'a str, shared: &'a Shared) -> Self {
        Self { shell, cwd, shared, files: Vec::new() }
    }

    pub async fn steps(mut self, wanted: &[Wanted], tag: &str) -> Result<Vec<PlannedStep>, Failure> {
        let mut planned = Vec::new();
        for (number, step) in wanted.iter().enumerate() {
            let step = self.step(step, format!("{tag}-{number}")).await;
            planned.push(step.map_err(|failure| in_step(failure, number, wanted.len()))?);
        }
        Ok(planned)
    }

    async fn step(&mut self, wanted: &Wanted, tag: String) -> Result<PlannedStep, Failure> {
        let (path, content, mode, validate, encoding) = match wanted {
            Wanted::Run { command, undo, seconds } => {
                return Ok(PlannedStep::command(command, undo.as_deref(), *seconds));
            }
            Wanted::File { path, content, mode, validate, encoding } => (path, content, *mode, validate, *encoding),
        };
        let Seen { mut found, bytes: old, charset } = self.look(path, content).await?;
        let (named, encoding) =
            (encoding.map(|encoding| encoding.name().to_owned()), encoding.unwrap_or(charset.encoding()));
        let (after, new) = self.new_content(content, &found, old.clone(), encoding).await?;
        let mut file = file_record(&found, after, Attributes { mode, ..Attributes::default() }, tag)?;
        file.encoding = named;
        let is_lost =
            matches!(content, NewContent::Removed) && (found.access.has_extras || found.access.has_other_names);
        file.is_text = matches!(content, NewContent::Edited { .. } | NewContent::Written(_));
        if validate.as_ref().is_some_and(|command| with_path(command, &file.path).is_none()) {
            let message = format!("{} has a name that is not safe inside the quotes of `validate`", file.path);
            return Err(Failure::new(Code::InvalidArgument, message).next("write `validate` without quotes"));
        }

        found.entry = Entry::Known(file.after.clone());
        found.attributes.mode = file.new_attributes.mode.or(found.attributes.mode);
        if file.before.content().is_none() {
            (found.access.writes_file, found.access.keeps_owner, found.access.has_other_names) = (true, true, false);
        }
        self.files.push((path.clone(), Seen { found, bytes: new.in_memory(), charset }));

        let is_copy = matches!(content, NewContent::Copied(..));
        let bytes = Bytes { old, new, may_be_typed: !is_copy, takes_unicode: charset.is_utf8(), is_copy };
        let mut step = PlannedStep::file(file, bytes);
        add_diff(&self.shell.caller, &mut step, encoding).await;
        if let Some(shown) = step.shown_file() {
            shown.link = self.link(path, &shown.path);
            shown.validate.clone_from(validate);
            let lost = "WARNING: an undo brings back no capability, extended attribute or hard link";
            shown.details.extend(is_lost.then(|| lost.to_owned()));
            if let NewContent::Copied(local, _) = content {
                shown.details.push(format!("from {} on this machine", local.display()));
            }
        }
        Ok(step)
    }

    /// The absolute form of `given`, if it is another path than the one that it leads to.
    fn link(&self, given: &str, resolved: &str) -> Option<String> {
        let whole = if given.starts_with(['/', '~']) { given.to_owned() } else { format!("{}/{given}", self.cwd) };
        let is_direct = match whole.strip_prefix('~') {
            Some(below_home) => components(resolved).ends_with(&components(below_home)),
            None => components(&whole) == components(resolved),
        };
        (!is_direct).then_some(whole)
    }

    async fn look(&self, path: &str, content: &NewContent) -> Result<Seen, Failure> {
        let planned = |is_it: &dyn Fn(&str, &Seen) -> bool| {
            self.files.iter().rev().find(|(given, seen)| is_it(given, seen)).map(|(_, seen)| seen.clone())
        };
        // Once a link is removed, its path no longer leads to its target.
        let removed = planned(&|given, seen| given == path && seen.found.entry == Entry::Known(State::Absent));
        let seen = match removed {
            Some(seen) => seen,
            None => {
                let look = match content {
                    NewContent::Edited { .. } | NewContent::Written(_) => Look::ToChange(TEXT_BYTES),
                    NewContent::Copied(..) => Look::ToChange(INLINE_BYTES),
                    NewContent::Removed => Look::ToRemove(INLINE_BYTES),
                };
                let (mut found, charset) = self.shell.inspect(path, look).await?;
                Seen { bytes: self.shared.keep_old(&mut found)?, found, charset }
            }
        };
        Ok(planned(&|_, earlier| earlier.found.path == seen.found.path).unwrap_or(seen))
    }

    async fn new_content(
        &self,
        content: &NewContent,
        found: &Inspection,
        old: Option<Arc<[u8]>>,
        encoding: &'static Encoding,
    ) -> Result<(State, Source), Failure> {
        let (path, before) = (&found.path, state_of(found)?);
        let redactor = self.shell.caller.conversation.settings().redactor.clone();
        let size = old.as_ref().map_or(0, |old| old.len());
        let made = match (content.clone(), old) {
            (NewContent::Removed, _) => return Ok((State::Absent, Source::Nothing)),
            (NewContent::Copied(local, content), _) if content.size > INLINE_BYTES => {
                return Ok((State::File(content), Source::Local(local)));
            }
            (NewContent::Copied(local, _), _) => {
                let unusable = |error| local_files::unusable(&local.to_string_lossy(), &error);
                Ok(tokio::fs::read(&local).await.map_err(unusable)?)
            }
            (NewContent::Edited { .. }, _) if before == State::Absent => {
                return Err(Failure::new(Code::FileNotFound, format!("{path} does not exist")));
            }
            (NewContent::Edited { .. }, None) => Err(EditError::TooLarge),
            (NewContent::Edited { old: wanted, new, all }, Some(old)) => {
                blocking::run_if_large(size, move |_| {
                    castellan_edits::replace(&old, encoding, &wanted, &new, all, &redactor)
                })
                .await
            }
            (NewContent::Written(text), old) => {
                let write = move || castellan_edits::overwrite(old.as_deref(), encoding, &text, &redactor);
                blocking::run(move |_| write()).await
            }
        };
        let (content, bytes) =
            self.shared.keep(made.map_err(|why| Failure::new(Code::EditRefused, format!("{path}: {why}")))?)?;
        Ok((State::File(content), Source::Memory(bytes)))
    }
}
