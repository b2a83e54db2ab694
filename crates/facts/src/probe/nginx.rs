//! Reads nginx's configuration file by file where `nginx -T` cannot give it: the program is off the
//! path, the account may not open the logs and keys it tests, or the server runs with `-c`.

use std::collections::HashSet;

use super::Fact;
use super::answers::{Answers, Finding, NOT_FOUND, Resolved, Wanted, found, unknown};
use super::fallbacks::all_failed;
use super::prober::Running;
use crate::inventory::Process;
use crate::parse::nginx::{Config, FILE_HEADER};
use crate::text::line;
use crate::{Ran, Reason};

pub const DUMPS: [&str; 2] = ["nginx -T", "/usr/sbin/nginx -T"];
const DEFAULT_FILE: &str = "/etc/nginx/nginx.conf";
const MAX_READS: usize = 32;
const MAX_DUMP: usize = 4 << 20;
/// Stock files that name no backends.
const BOILERPLATE: [&str; 5] = ["mime.types", "_params", "fastcgi.conf", "/modules-enabled/", "/modules/"];

/// The first nginx master in the process list.
#[derive(Clone, Debug)]
pub struct Master {
    /// Its main configuration file, where its command line shows one.
    pub file: Option<String>,
}

impl Master {
    pub fn find(processes: &[Process]) -> Option<Self> {
        let arguments = processes.iter().find_map(|process| process.cmd.split_once("nginx: master process "))?.1;
        let words: Vec<&str> = arguments.split_whitespace().collect();
        let option = |flag: &str| words.windows(2).find(|pair| pair[0] == flag).map(|pair| pair[1]);
        let built_in = words.first().and_then(|program| program.strip_suffix("/sbin/nginx"));
        let prefix = option("-p").or(built_in.filter(|prefix| !matches!(*prefix, "" | "/usr" | "/usr/local")));
        let file = match (option("-c"), prefix) {
            (Some(file), _) if file.starts_with('/') => Some(file.to_owned()),
            (file, Some(prefix)) => {
                Some(format!("{}/{}", prefix.trim_end_matches('/'), file.unwrap_or("conf/nginx.conf")))
            }
            _ => None,
        };
        Some(Self { file: file.filter(|file| is_plain_path(file)) })
    }
}

/// Paths come from the host and go into a command, so only these characters are let through.
fn is_plain_path(path: &str) -> bool {
    path.starts_with('/') && path.len() <= 255 && path.chars().all(|c| c.is_ascii_alphanumeric() || "/._-*".contains(c))
}

pub fn configuration(answers: &Answers, running: Option<&Running>) -> Resolved {
    let main_file = running.and_then(|running| running.nginx_master.as_ref()?.file.as_deref());
    let read_main_file = read_command(main_file.unwrap_or(DEFAULT_FILE));
    let mut tried = Vec::new();
    let mut default_configuration = None;
    for command in DUMPS {
        if !tried.is_empty() {
            // An account that has no nginx on its path can seldom run it either, so the files are begun at once.
            answers.each([command, &read_main_file])?;
        }
        let ran = answers.get(command)?;
        if ran.interruption().is_some() {
            return unknown(ran);
        }
        match Config::parse(&ran.output).filter(|_| ran.exit_code == Some(0)) {
            Some(config) if main_file.is_none_or(|file| file == config.main_file()) => {
                return found(ran, Fact::Nginx(config.summary()), None);
            }
            Some(config) => default_configuration = Some((ran, config)),
            None if ran.exit_code == NOT_FOUND && running.is_some_and(|running| running.nginx_master.is_none()) => {
                return Ok((ran.clone(), Finding::Absent("nginx is not installed".to_owned())));
            }
            None => tried.push(ran),
        }
        if ran.exit_code != NOT_FOUND {
            break;
        }
    }
    let Files { dump, gap } = Files::read(answers, main_file.unwrap_or(DEFAULT_FILE))?;
    let ran = answers.get(&read_main_file)?;
    if let Some(nginx) = Config::parse(&dump).map(|config| Fact::Nginx(config.summary())) {
        let ran = Ran { output: dump, exit_code: Some(0), truncated: gap.is_some(), error: None, ..ran.clone() };
        return Ok((ran, Finding::with_gap(nginx, gap.map(Reason::from))));
    }
    if let Some((dumped, config)) = default_configuration {
        let cause = "this is the default configuration, not the running one".to_owned();
        return found(dumped, Fact::Nginx(config.summary()), Some(Reason::new(cause, &ran.complaint().text)));
    }
    tried.push(ran);
    Ok(all_failed(&tried))
}

/// One pattern a command, because zsh drops the whole command when a pattern matches nothing.
fn read_command(pattern: &str) -> String {
    format!("LC_ALL=C tail -v -n +1 {pattern}")
}

#[derive(Default)]
struct Files {
    /// In the format of `nginx -T`.
    dump: String,
    /// The first thing that could not be read.
    gap: Option<String>,
}

impl Files {
    /// Reads all the includes of one depth together.
    fn read(answers: &Answers, main_file: &str) -> Result<Self, Wanted> {
        let mut files = Self::default();
        let (mut patterns, mut seen) = (vec![main_file.to_owned()], HashSet::from([main_file.to_owned()]));
        while !patterns.is_empty() {
            let commands = Vec::from_iter(patterns.iter().map(|pattern| read_command(pattern)));
            for (ran, pattern) in answers.all(&commands)?.into_iter().zip(std::mem::take(&mut patterns)) {
                if ran.interruption().is_some() || ran.truncated || files.dump.len() + ran.output.len() > MAX_DUMP {
                    files.gap.get_or_insert_with(|| format!("{pattern} could not be read to its end"));
                    return Ok(files);
                }
                files.add(&pattern, ran);
            }
            let includes = Config::parse(&files.dump).map(|config| Vec::from_iter(config.includes()));
            for include in includes.unwrap_or_default() {
                if seen.contains(&include) || BOILERPLATE.iter().any(|stock| include.contains(stock)) {
                    continue;
                }
                if is_plain_path(&include) && seen.len() < MAX_READS {
                    seen.insert(include.clone());
                    patterns.push(include);
                } else {
                    files.gap.get_or_insert_with(|| format!("the include {} was not followed", line(&include, 100)));
                }
            }
        }
        Ok(files)
    }

    fn add(&mut self, pattern: &str, ran: &Ran) {
        let matched_nothing =
            pattern.contains('*') && ["No such file", "no matches"].iter().any(|m| ran.output.contains(m));
        if ran.exit_code != Some(0) && !matched_nothing {
            self.gap.get_or_insert_with(|| format!("not all of {pattern} is readable"));
        }
        let from_first_file = ran.output.lines().skip_while(|line| !line.starts_with("==> "));
        for line in from_first_file.filter(|line| !line.starts_with("tail: ")) {
            match line.strip_prefix("==> ").and_then(|rest| rest.strip_suffix(" <==")) {
                Some(path) => self.dump.extend([FILE_HEADER, path, ":\n"]),
                None => self.dump.extend([line, "\n"]),
            }
        }
    }
}
