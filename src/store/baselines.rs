//! Baseline files, `<name>.json` in one private directory that several processes may share. Everything here blocks.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use castellan_facts::baseline::{Baseline, LoadError, validate_name};
use castellan_system::draft::Draft;
use castellan_system::text::read_text;

const MAX_BYTES: u64 = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("that is not a valid name for a baseline")]
    InvalidName,
    #[error("there is no such file")]
    Missing,
    #[error("the file already exists")]
    Exists,
    #[error("it would be over the limit of {} MiB; save fewer hosts under each name", MAX_BYTES >> 20)]
    TooLarge,
    #[error(transparent)]
    Content(#[from] LoadError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Sorted. A directory that is missing or unreadable has none.
pub fn names(directory: &Path) -> Vec<String> {
    let files = fs::read_dir(directory).into_iter().flatten().flatten().filter(|entry| entry.path().is_file());
    let names = files.filter_map(|entry| Some(entry.file_name().to_str()?.strip_suffix(".json")?.to_owned()));
    let mut names: Vec<String> = names.filter(|name| validate_name(name).is_ok()).collect();
    names.sort();
    names
}

fn path(directory: &Path, name: &str) -> Result<PathBuf, Error> {
    validate_name(name).map_err(|_| Error::InvalidName)?;
    Ok(directory.join(format!("{name}.json")))
}

pub fn exists(directory: &Path, name: &str) -> bool {
    path(directory, name).is_ok_and(|path| path.symlink_metadata().is_ok())
}

pub fn load(directory: &Path, name: &str) -> Result<Baseline, Error> {
    match read_text(&path(directory, name)?, MAX_BYTES) {
        Ok(json) => Ok(Baseline::load(name, &json)?),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Error::Missing),
        Err(error) => Err(error.into()),
    }
}

/// The file appears whole or not at all. Without `overwrite`, only one of any number of writers succeeds.
pub fn save(directory: &Path, name: &str, json: &str, overwrite: bool) -> Result<PathBuf, Error> {
    let path = path(directory, name)?;
    if json.len() as u64 > MAX_BYTES {
        return Err(Error::TooLarge);
    }
    let draft = Draft::new(&path, json)?.durable()?;
    match if overwrite { draft.replace() } else { draft.create() } {
        Ok(()) => Ok(path),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Err(Error::Exists),
        Err(error) => Err(error.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_racing_writers_exactly_one_wins_and_nothing_else_is_left() {
        let scratch = tempfile::tempdir().unwrap();
        let (directory, start) = (&scratch.path().join("baselines"), &std::sync::Barrier::new(8));
        let write = |writer: usize| {
            start.wait();
            match save(directory, "b", &format!(r#"{{"hosts": [{{"target": "host-{writer}"}}]}}"#), false) {
                Ok(_) => Some(format!("host-{writer}")),
                Err(Error::Exists) => None,
                Err(error) => panic!("{error}"),
            }
        };
        let winners: Vec<String> = std::thread::scope(|scope| {
            let writers: Vec<_> = (0..8).map(|writer| scope.spawn(move || write(writer))).collect();
            writers.into_iter().filter_map(|writer| writer.join().unwrap()).collect()
        });
        assert_eq!(load(directory, "b").unwrap().targets(), winners);
        assert_eq!(fs::read_dir(directory).unwrap().count(), 1);
    }

    #[test]
    fn only_loadable_names_are_listed_and_none_leaves_the_directory() {
        let scratch = tempfile::tempdir().unwrap();
        for file in ["b.json", "a.1.json", ".hidden.json", "notes.txt"] {
            fs::write(scratch.path().join(file), "{}").unwrap();
        }
        assert_eq!(names(scratch.path()), ["a.1", "b"]);
        assert!(matches!(load(&scratch.path().join("inner"), "../b"), Err(Error::InvalidName)));
    }
}
