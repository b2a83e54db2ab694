//! The command line that a client will start: this program, by a path that lasts, with the flags given to `setup`.

use std::error::Error;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use castellan_system::draft::Draft;
use clap::parser::ValueSource;
use clap::{ArgMatches, Command};

use crate::config::directories::Directories;

/// A flag and its value.
pub type Flag = Vec<String>;

/// Each flag of the main command that was typed, in the order of `--help`, with paths made absolute.
pub fn flags(command: &Command, matches: &ArgMatches, directories: &Directories) -> Result<Vec<Flag>, Box<dyn Error>> {
    let mut flags = Vec::new();
    for argument in command.get_arguments() {
        let (id, name) = (argument.get_id().as_str(), format!("--{}", argument.get_long().unwrap_or_default()));
        if matches.value_source(id) != Some(ValueSource::CommandLine) {
            continue;
        }
        if matches!(name.as_str(), "--http" | "--doctor" | "--list-tools") {
            return Err(format!("{name} cannot go into an entry, because the client talks over standard input").into());
        }
        if !argument.get_action().takes_values() {
            flags.push(vec![name]);
            continue;
        }
        let is_path = matches.try_get_many::<PathBuf>(id).is_ok();
        let text = |value: &OsStr| match is_path {
            true => unicode(directories.resolve(Path::new(value)).map_err(|why| format!("{name} {why}"))?.as_os_str()),
            false => unicode(value),
        };
        let mut values = matches.get_raw(id).into_iter().flatten().map(text).collect::<Result<Vec<_>, _>>()?;
        if let Some(delimiter) = argument.get_value_delimiter() {
            values = vec![values.join(&delimiter.to_string())];
        }
        flags.extend(values.into_iter().map(|value| match value.starts_with('-') {
            true => vec![format!("{name}={value}")],
            false => vec![name.clone(), value],
        }));
    }
    Ok(flags)
}

fn unicode(text: &OsStr) -> Result<String, String> {
    text.to_str().map(str::to_owned).ok_or_else(|| format!("{} is not Unicode, as a client needs", text.display()))
}

/// The path to start, and whether the program had to be copied there.
pub fn program(directories: &Directories) -> Result<(String, bool), Box<dyn Error>> {
    let running = env::current_exe()?;
    let name = format!("castellan{}", env::consts::EXE_SUFFIX);
    if running.iter().any(is_runner_cache) {
        let folder = directories.state.as_ref().ok_or("HOME is not set, so this program has no lasting place")?;
        let lasting = folder.join("bin").join(name);
        copy(&running, &lasting)
            .map_err(|error| format!("cannot copy this program to {}: {error}", lasting.display()))?;
        return Ok((unicode(lasting.as_os_str())?, true));
    }
    // A package manager's link survives an upgrade, and the versioned folder behind it does not.
    let real = fs::canonicalize(&running)?;
    let search_path = env::var_os("PATH").unwrap_or_default();
    let mut on_path =
        env::split_paths(&search_path).filter(|folder| folder.is_absolute()).map(|folder| folder.join(&name));
    let link = on_path.find(|link| fs::canonicalize(link).is_ok_and(|target| target == real));
    Ok((unicode(link.unwrap_or(running).as_os_str())?, false))
}

/// The folders that npx, `pnpm dlx`, `yarn dlx` and bunx unpack into, and clear when they please.
fn is_runner_cache(folder: &OsStr) -> bool {
    let folder = folder.to_string_lossy();
    matches!(&*folder, "_npx" | "dlx") || folder.starts_with("dlx-") || folder.starts_with("bunx-")
}

/// By renaming, since a server may be running from the earlier copy.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let draft = Draft::new(to, fs::read(from)?)?;
    draft.file().set_permissions(fs::metadata(from)?.permissions())?;
    draft.replace()
}
