//! Which line a login types next, and what each answer tells of the shell.

use std::collections::VecDeque;

use memchr::memmem;

use super::{Greeting, LoginError};
use crate::koko::Watch;
use crate::shell::checked::HAS_CHECKSUM;
use crate::shell::dialect::{Dialect, GUARDED_PROBE, PROBE, Probed, SWITCHES_TO_POSIX};
use crate::shell::framer::Framer;
use crate::shell::outcome::Note;
use crate::shell::prompt::{Marker, Prompts, Scan, Token};
use crate::shell::screen::Screen;
use crate::shell::setup::{CHARSET_PROBE, CHARSET_PROBE_UNCONVERTED, Part, Parts, Setup};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Line {
    Probe,
    GuardedProbe,
    Switch(&'static str),
    OtherUser(String),
    Setup(Vec<Part>),
    CharsetProbe,
}

#[derive(Debug)]
pub(super) struct Steps {
    prompts: Prompts,
    queue: VecDeque<Line>,
    switches: usize,
    /// The probe has been answered, so `setup` has its dialect.
    pub found_shell: bool,
    pub setup: Setup,
    /// Hostname and user.
    identity: Option<(String, String)>,
    refused_before: Parts,
    refused: Parts,
    ps1_is_locked: bool,
    probed_charset: bool,
    pub asked_position: bool,
    pub prompt_is_empty: bool,
}

impl Steps {
    pub fn new(token: Token, direct: bool, refused: Parts) -> Self {
        Self {
            prompts: Prompts::new(token),
            queue: VecDeque::from([Line::Probe]),
            switches: 0,
            found_shell: false,
            setup: Setup { lacks: refused, ..Setup::new(Dialect::default(), direct) },
            identity: None,
            refused_before: refused,
            refused,
            ps1_is_locked: false,
            probed_charset: false,
            asked_position: false,
            prompt_is_empty: false,
        }
    }

    pub fn shows_our_prompt(&self, raw: &[u8]) -> bool {
        matches!(self.prompts.scan(raw), Scan::Found { .. })
    }

    /// The rest of the row on which a set-up line reported `what`. The line's own echo has a quote after the bracket.
    fn report(&self, screen: &Screen, what: &str) -> Option<String> {
        let (text, opening) = (screen.text(), format!("[{} {what}", self.prompts.word()));
        let (finished_rows, _) = text.rsplit_once('\n')?;
        finished_rows.lines().rev().find_map(|row| Some(row.split_once(&opening)?.1.strip_suffix(']')?.to_owned()))
    }

    fn probed(&self, screen: &Screen) -> Option<Probed> {
        Probed::read(screen.text().rsplit_once('\n')?.0, self.asked_position)
    }

    pub fn is_answered(&self, line: &Line, screen: &Screen) -> bool {
        match line {
            Line::Probe | Line::GuardedProbe => self.probed(screen).is_some(),
            Line::Setup(parts) => {
                self.report(screen, if parts.contains(&Part::Prompt) { "is " } else { "ok" }).is_some()
            }
            Line::Switch(_) | Line::OtherUser(_) | Line::CharsetProbe => true,
        }
    }

    /// The bastion has dropped the line.
    pub fn refused(&mut self, line: Line, reason: String) -> Result<(), LoginError> {
        match &line {
            Line::Setup(parts) if parts[..] != [Part::Prompt] => {
                if let [part] = parts[..] {
                    self.refused.insert(part);
                }
                self.do_without(parts);
                Ok(())
            }
            Line::CharsetProbe => Ok(()),
            _ => Err(LoginError::SetupRefused { reason, line: self.text(&line).unwrap_or_default() }),
        }
    }

    /// Several parts are tried again one by one, to lose only those that fail.
    fn do_without(&mut self, parts: &[Part]) {
        match parts {
            &[part] => self.setup.lacks.insert(part),
            _ => parts.iter().rev().for_each(|part| self.queue.push_front(Line::Setup(vec![*part]))),
        }
    }

    /// The shell has run the line, and is at a prompt again.
    pub fn answered(&mut self, line: Line, screen: &Screen, raw: &[u8]) -> Result<(), LoginError> {
        match &line {
            Line::Probe | Line::GuardedProbe => return self.read_probe(&line, screen),
            Line::Switch(_) => self.queue.push_back(Line::Probe),
            Line::OtherUser(_) => {}
            Line::Setup(parts) if parts.contains(&Part::Prompt) => {
                self.setup.has_checksum = memmem::find(raw, HAS_CHECKSUM).is_some();
                return self.read_identity(screen);
            }
            Line::Setup(parts) if !self.is_answered(&line, screen) => self.do_without(parts),
            Line::Setup(_) => self.read_hooks(screen, raw),
            Line::CharsetProbe => self.setup.converted = memmem::find(raw, CHARSET_PROBE_UNCONVERTED).is_none(),
        }
        Ok(())
    }

    fn read_probe(&mut self, line: &Line, screen: &Screen) -> Result<(), LoginError> {
        match self.probed(screen) {
            Some(Probed::Posix { dialect, can_mark_starts }) => {
                self.setup = Setup { dialect, marks_starts: can_mark_starts, ..self.setup };
                self.found_shell = true;
                let allowed =
                    |parts: &[Part]| parts.iter().copied().filter(|part| !self.refused.contains(*part)).collect();
                self.queue.extend(Part::LINES.map(|parts| Line::Setup(allowed(parts))));
            }
            Some(Probed::UnsetIsAnError) if *line == Line::Probe => self.queue.push_back(Line::GuardedProbe),
            Some(Probed::Foreign) => {
                self.queue
                    .push_back(Line::Switch(SWITCHES_TO_POSIX.get(self.switches).ok_or(LoginError::NoPosixShell)?));
                self.switches += 1;
                self.asked_position = false;
            }
            Some(Probed::UnsetIsAnError) | None => return Err(LoginError::NoAnswer),
        }
        Ok(())
    }

    /// A restricted shell may have neither `uname` nor `id`. Its variables are used then.
    fn read_identity(&mut self, screen: &Screen) -> Result<(), LoginError> {
        let report = self.report(screen, "is ").unwrap_or_default();
        let [hostname, user, options, hostname_variable, user_variable, ref prompt_type @ ..] =
            report.split(',').collect::<Vec<_>>()[..]
        else {
            return Err(LoginError::NoIdentity);
        };
        if prompt_type.iter().any(|attributes| attributes.contains("readonly")) {
            return Err(LoginError::PromptLocked);
        }
        let first = |names: [&str; 2]| names.into_iter().find(|name| !name.is_empty()).map(str::to_owned);
        let identity = first([hostname, hostname_variable]).zip(first([user, user_variable]));
        self.identity = Some(identity.ok_or(LoginError::NoIdentity)?);
        self.setup.restricted = options.contains('r');
        Ok(())
    }

    fn read_hooks(&mut self, screen: &Screen, raw: &[u8]) {
        let is_locked = |name| self.report(screen, &format!("locked {name}")).is_some();
        let (ps1_is_locked, ps2_is_locked) = (is_locked("PS1"), is_locked("PS2"));
        let token = self.prompts.token;
        let after_report = memmem::rfind(raw, format!("{token} ok]").as_bytes()).map_or(raw, |at| &raw[at..]);
        let ours = [token.end_mark(), token.opening()].map(|mark| memmem::find(after_report, mark.as_bytes()));
        let before_ours = Screen::of(&after_report[..ours.into_iter().flatten().min().unwrap_or(0)]).text();
        self.ps1_is_locked |= ps1_is_locked;
        self.setup.single_lines_only |= ps2_is_locked;
        self.setup.noisy_prompt = before_ours.lines().skip(1).any(|row| !row.trim().is_empty());
    }

    /// The next line and its text. `raw` holds the prompt at which it will be typed.
    pub fn next_line(&mut self, raw: &[u8]) -> Option<(Line, String)> {
        while let Some(line) = self.queue.pop_front() {
            if let Some(text) = self.text(&line) {
                return Some((line, text));
            }
        }
        let needs_probe = !self.setup.direct && !self.probed_charset && self.prompts.declares_legacy_charset(raw);
        self.probed_charset = true;
        needs_probe.then(|| (Line::CharsetProbe, CHARSET_PROBE.to_owned()))
    }

    fn text(&self, line: &Line) -> Option<String> {
        match line {
            Line::Probe => Some(PROBE.to_owned()),
            Line::GuardedProbe => Some(GUARDED_PROBE.to_owned()),
            Line::Switch(text) => Some((*text).to_owned()),
            Line::OtherUser(text) => Some(text.clone()),
            Line::Setup(parts) => self.setup.line(parts, self.prompts.token),
            Line::CharsetProbe => Some(CHARSET_PROBE.to_owned()),
        }
    }

    /// All lines have been typed, and `raw` ends at the last prompt.
    pub fn finish(
        &mut self,
        screen: &Screen,
        raw: &[u8],
        watch: Option<Watch>,
    ) -> Result<(Framer, Greeting), LoginError> {
        let (hostname, user) = self.identity.take().ok_or(LoginError::NoIdentity)?;
        if self.ps1_is_locked {
            self.prompts.follow_hosts_prompt(&String::from_utf8_lossy(screen.row()));
        }
        let Scan::Found { marker, end, .. } = self.prompts.scan(raw) else { return Err(LoginError::PromptLocked) };
        let Marker::Prompt { number, charset, cwd, .. } = marker else { return Err(LoginError::ShellEnded) };
        if !cwd.starts_with(b"/") {
            return Err(LoginError::NoIdentity);
        }
        self.prompts.accept(number);
        let mut setup = Setup { charset: charset.unwrap_or_default(), ..self.setup };
        setup.noisy_prompt &= setup.dialect.has_hooks() && setup.has(Part::Hooks);
        setup.marks_starts &= setup.has(Part::Hooks) && setup.has(Part::Terminal);
        let cwd = setup.wire_charset().decode(&cwd).into_owned();
        let mut framer = Framer::new(self.prompts.clone(), setup, watch, cwd, raw[end..].to_vec());
        if self.refused != self.refused_before {
            framer.add_note(Note::SetupRefused(self.refused));
        }
        Ok((framer, Greeting { hostname, user, refused: self.refused }))
    }
}
