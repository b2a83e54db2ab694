//! A target's logs.

use std::collections::HashMap;

use castellan_actors::{Code, Failure};
use castellan_facts::diag::paths::{self, LogFile};
use castellan_policy::redact::MASK;

use super::{FileEnd, Listing, MAX_DEPTH, ReadError, WINDOW_BYTES};
use crate::tools::diag::machine::{MARK_CONTROLS, PLAIN_TEXT, STEP_TIMEOUT, Shell, quote};
use crate::tools::diag::text;

/// Where `/proc` shows a command its own standard input.
const INPUT: &str = "/proc/self/fd/0";

pub async fn resolve(shell: &mut Shell, path: &str) -> Result<Option<String>, Failure> {
    let output = shell.text(&format!("readlink -f -- {} 2>/dev/null | {MARK_CONTROLS}", quote(path))).await?;
    Ok(output.content.strip_suffix('\n').filter(|path| path.starts_with('/')).map(str::to_owned))
}

/// Those of `named` that the host has, resolved. One that leads to the root there does not count.
pub async fn directories(shell: &mut Shell, named: &[String]) -> Result<Vec<String>, Failure> {
    let mut directories = Vec::new();
    for directory in named {
        if shell.probe(&format!("test -d {}", quote(directory)), STEP_TIMEOUT).await?.succeeded
            && let Some(resolved) = resolve(shell, directory).await?
            && paths::check(&resolved).is_ok()
            && !castellan_policy::path::components(&resolved).is_empty()
            && !directories.contains(&resolved)
        {
            directories.push(resolved);
        }
    }
    Ok(directories)
}

/// Runs `reader` on the opened file, if the kernel knows that as a regular file at exactly `path`. So a link that was
/// put in its way since it was resolved leads nowhere, and neither does a name that reached us changed.
fn with_file(path: &str, reader: &str) -> String {
    let is_same = format!(r#"[ "$(readlink {INPUT})" = "$f" ] && [ -f {INPUT} ]"#);
    format!(r#"( f={}; [ -f "$f" ] && {{ {is_same} && {reader}; }} <"$f" )"#, quote(path))
}

/// `path` is resolved.
pub async fn read(shell: &mut Shell, path: &str) -> Result<Result<FileEnd, ReadError>, Failure> {
    let mode = shell.probe(&format!("LC_ALL=C stat -c %f -- {} 2>&1", quote(path)), STEP_TIMEOUT).await?;
    match u32::from_str_radix(mode.text.content.trim(), 16).map(paths::irregular_kind) {
        Ok(None) => {}
        Ok(Some(kind)) => return Ok(Err(ReadError::Irregular(kind))),
        Err(_) if path.contains(MASK) => {
            return Ok(Err(ReadError::Unreadable("its name looks like a secret".to_owned())));
        }
        Err(_) => return Ok(Err(complaint(&mode.text.content))),
    }
    if !shell.probe(&format!("test -r {}", quote(path)), STEP_TIMEOUT).await?.succeeded {
        return Ok(Err(ReadError::Unreadable("Permission denied".to_owned())));
    }

    // Counting on the host keeps a binary file off the terminal.
    let measure = format!(r"stat -L -c %s {INPUT} && tail -c {WINDOW_BYTES} | LC_ALL=C tr -dc '\000' | wc -c");
    let measured = shell.probe_sensitive(&with_file(path, &measure)).await?;
    let size_bytes = match Vec::from_iter(measured.text.content.split_whitespace().map(str::parse::<u64>))[..] {
        [Ok(size_bytes), Ok(0)] => size_bytes,
        [Ok(_), Ok(_)] => return Ok(Err(ReadError::Binary)),
        _ => return Ok(Err(complaint(&measured.text.content))),
    };
    // A file that has grown past the window meanwhile must not start with half a line unnoticed.
    let part =
        if size_bytes > WINDOW_BYTES { format!("tail -c {WINDOW_BYTES}") } else { format!("head -c {size_bytes}") };
    // The added newline keeps an unfinished last line from being taken for a prompt.
    let output = shell.probe_sensitive(&with_file(path, &format!("{part} | {PLAIN_TEXT} && echo"))).await?;
    if !output.succeeded {
        return Ok(Err(ReadError::Replaced));
    }
    let mut text = output.whole()?;
    text.content.truncate(text.content.strip_suffix('\n').unwrap_or(&text.content).len());
    Ok(Ok(FileEnd { size_bytes, text }))
}

/// The checks of [`with_file`] fail without a word; a program ends its message with the cause.
fn complaint(output: &str) -> ReadError {
    match output.trim().rsplit(": ").next().filter(|cause| !cause.is_empty()) {
        Some(cause) => ReadError::Unreadable(text::quoted(cause)),
        None => ReadError::Replaced,
    }
}

pub async fn list(shell: &mut Shell, directories: &[String]) -> Result<Listing, Failure> {
    let search = |start: &str, depth: usize, test: &str, format: &str| {
        format!("find {start} -maxdepth {depth} {test} -exec stat -c '{format}' {{}} + 2>/dev/null")
    };
    // The second is BusyBox's only way, and starts a process for each file.
    let mut is_readable = None;
    for test in ["-readable", r"-exec test -r {} \;"] {
        if is_readable.is_none() && shell.probe(&search("/", 0, test, "%Y"), STEP_TIMEOUT).await?.succeeded {
            is_readable = Some(test);
        }
    }
    let is_readable =
        is_readable.ok_or_else(|| Failure::new(Code::Failed, "the host's find cannot run stat on files"))?;

    let mark = format!("-{:016x}-", rand::random::<u64>());
    let (mut files, mut is_partial) = (HashMap::new(), false);
    for directory in directories {
        for (test, readable) in [("-type f".to_owned(), true), (format!("-type f ! {is_readable}"), false)] {
            let command = search(&quote(directory), MAX_DEPTH, &test, &LogFile::format(&mark, readable));
            let output = shell.probe(&format!("{command} | {MARK_CONTROLS}"), STEP_TIMEOUT).await?;
            is_partial |= output.is_cut;
            files.extend(LogFile::parse(&output.text.content, &mark).into_iter().map(|file| (file.path.clone(), file)));
        }
    }
    Ok(Listing { files: files.into_values().collect(), is_partial })
}
