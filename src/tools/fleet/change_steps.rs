//! A change's steps as a caller writes them, and the checks that need no host.

use castellan_actors::{Code, Failure};
use castellan_policy::files::check_path;
use castellan_system::blocking;
use castellan_terminal::shell::may_ask_sudo;
use encoding_rs::Encoding;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::changes::local_files;
use crate::changes::plan::{NewContent, Wanted};
use crate::tools::schema::ANY_LENGTH;
use crate::tools::{Context, invalid_arguments};

const FORMS: &str =
    "a step is one of {path, old, new}, {path, content}, {path, localPath}, {path, remove: true} and {run, undo}";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StepArguments {
    #[schemars(length(max = 4096))]
    pub path: Option<String>,
    #[schemars(length(max = ANY_LENGTH))]
    pub old: Option<String>,
    #[schemars(length(max = ANY_LENGTH))]
    pub new: Option<String>,
    pub all: Option<bool>,
    #[schemars(length(max = ANY_LENGTH))]
    pub content: Option<String>,
    #[schemars(length(max = 4096))]
    pub local_path: Option<String>,
    pub remove: Option<bool>,
    pub mode: Option<String>,
    #[schemars(length(max = ANY_LENGTH))]
    pub validate: Option<String>,
    pub encoding: Option<String>,
    #[schemars(length(max = ANY_LENGTH))]
    pub run: Option<String>,
    #[schemars(length(max = ANY_LENGTH))]
    pub undo: Option<String>,
    #[schemars(range(min = 1, max = 86_400))]
    pub timeout: Option<u64>,
}

impl StepArguments {
    /// For the list of jobs.
    pub fn describe(&self) -> String {
        self.path.as_ref().map(|path| format!("change {path}")).or_else(|| self.run.clone()).unwrap_or_default()
    }

    pub fn undoes_with_sudo(&self) -> bool {
        self.undo.as_deref().is_some_and(may_ask_sudo)
    }

    pub async fn check(self, context: &Context) -> Result<Wanted, Failure> {
        // Some clients send every field, with those that do not apply empty.
        let filled = |text: Option<String>| text.filter(|text| !text.is_empty());
        let (run, undo, validate, mode) =
            (filled(self.run), filled(self.undo), filled(self.validate), filled(self.mode));
        let (old, local_path, remove) = (filled(self.old), filled(self.local_path), self.remove == Some(true));
        let has_other_form = run.is_some() || old.is_some() || local_path.is_some() || remove;
        let content = self.content.filter(|content| !content.is_empty() || !has_other_form);
        let new = self.new.filter(|new| !new.is_empty() || old.is_some());
        let Some(path) = filled(self.path) else {
            let is_for_a_file =
                [&old, &new, &content, &local_path, &validate, &mode].iter().any(|field| field.is_some()) || remove;
            let command = run.filter(|_| !is_for_a_file).ok_or_else(|| invalid_arguments(FORMS))?;
            check_command("run", &command)?;
            undo.iter().try_for_each(|undo| check_command("undo", undo))?;
            return Ok(Wanted::Run {
                command,
                undo,
                seconds: self.timeout.unwrap_or(context.config().command_timeout.as_secs().max(1)),
            });
        };
        check_file_path(&path)?;
        let content = match (old, new, content, local_path, remove) {
            _ if run.is_some() || undo.is_some() => return Err(invalid_arguments(FORMS)),
            (Some(old), Some(new), None, None, false) => NewContent::Edited { old, new, all: self.all == Some(true) },
            (None, Some(_), None, None, false) => {
                return Err(invalid_arguments(&castellan_edits::EditError::EmptyOld.to_string()));
            }
            (None, None, Some(content), None, false) => NewContent::Written(content),
            (None, None, None, Some(given), false) => {
                let server = context.server.clone();
                blocking::run(move |_| {
                    let local = local_files::resolve(server.config(), &given)?;
                    let content =
                        local_files::content_of(&local).map_err(|error| local_files::unusable(&given, &error))?;
                    Ok::<_, Failure>(NewContent::Copied(local, content))
                })
                .await?
            }
            (None, None, None, None, true) if validate.is_none() && mode.is_none() => NewContent::Removed,
            _ => return Err(invalid_arguments(FORMS)),
        };
        if let Some(validate) = &validate {
            check_command("validate", validate)?;
            if !validate.contains("%s") {
                return Err(invalid_arguments(
                    "`validate` runs before the file is in place, so it must name the new file as %s",
                ));
            }
        }
        let mode = mode.map(|mode| {
            let parsed =
                u32::from_str_radix(mode.trim().trim_start_matches("0o"), 8).ok().filter(|mode| *mode <= 0o7777);
            parsed.ok_or_else(|| invalid_arguments("`mode` must be octal, such as \"0644\""))
        });
        Ok(Wanted::File { path, content, mode: mode.transpose()?, validate, encoding: encoding(self.encoding)? })
    }
}

pub fn check_command(name: &str, command: &str) -> Result<(), Failure> {
    castellan_actors::check_command(command)
        .map_err(|why| Failure::new(Code::CommandNotTypeable, format!("`{name}`: {why}; nothing was sent")))
}

pub fn check_file_path(path: &str) -> Result<(), Failure> {
    check_path(path).map_err(|why| invalid_arguments(&format!("`path`: {why}")))?;
    if path.ends_with('/') { Err(invalid_arguments("`path` must name a file, and not end in a slash")) } else { Ok(()) }
}

pub fn encoding(label: Option<String>) -> Result<Option<&'static Encoding>, Failure> {
    let known = |label: String| {
        Encoding::for_label(label.as_bytes())
            .ok_or_else(|| invalid_arguments("`encoding` must be a name such as gbk or latin1"))
    };
    label.filter(|label| !label.is_empty()).map(known).transpose()
}
