//! The programs of a simulated host. Each has the options that Castellan's own lines and common use need, and refuses
//! any other, so that it never gives a wrong answer in silence.

mod editing;
mod files;
mod find;
mod services;
mod system;
mod text;

use std::fmt::Display;

use crate::disk::{Disk, DiskError, Entry, resolve};
use crate::shell::run::{Buffer, Shell};
use crate::shop::Shop;

/// What one program may read, and what it may print.
const MAX_BYTES: usize = 1024 * 1024;

/// An exit status, or a complaint that stands for status 1.
type Outcome = Result<i32, String>;

#[derive(Clone, Copy)]
pub struct Program {
    name: &'static str,
    /// Its options, apart by spaces, with a `:` after one that takes a value. `None` leaves its arguments as they are.
    options: Option<&'static str>,
    main: fn(&mut Call<'_>) -> Outcome,
}

const fn program(name: &'static str, options: &'static str, main: fn(&mut Call<'_>) -> Outcome) -> Program {
    Program { name, options: Some(options), main }
}

const fn verbatim(name: &'static str, main: fn(&mut Call<'_>) -> Outcome) -> Program {
    Program { name, options: None, main }
}

pub fn find(name: &str) -> Option<Program> {
    let tables =
        [editing::PROGRAMS, files::PROGRAMS, find::PROGRAMS, services::PROGRAMS, system::PROGRAMS, text::PROGRAMS];
    tables.into_iter().flatten().find(|program| program.name == name).copied()
}

impl Program {
    pub fn run(self, call: &mut Call<'_>, arguments: &[String]) -> i32 {
        let outcome = call.parse(self.options, arguments).and_then(|()| (self.main)(call));
        outcome.unwrap_or_else(|complaint| call.complain(complaint)).max(i32::from(!call.errors.is_empty()))
    }
}

/// One run of a program.
pub struct Call<'a> {
    name: &'a str,
    shop: &'a mut Shop,
    host: usize,
    now: i64,
    shell: &'a Shell,
    input: &'a Buffer,
    options: Vec<(String, String)>,
    operands: Vec<String>,
    pub output: Vec<u8>,
    pub errors: String,
    pub bytes_read: usize,
    /// Commands that the shell is to run for it afterwards.
    pub then: Vec<Vec<String>>,
}

fn not_simulated(what: impl Display) -> String {
    format!("the demo does not simulate {what}")
}

fn too_much() -> String {
    not_simulated("so much text")
}

impl<'a> Call<'a> {
    pub fn new(name: &'a str, shop: &'a mut Shop, host: usize, now: i64, shell: &'a Shell, input: &'a Buffer) -> Self {
        let (options, operands, output, errors, then) = Default::default();
        Self { name, shop, host, now, shell, input, options, operands, output, errors, then, bytes_read: 0 }
    }

    fn parse(&mut self, known: Option<&str>, arguments: &[String]) -> Result<(), String> {
        let mut arguments = arguments.iter().cloned();
        while let Some((known, argument)) = known.and_then(|known| Some((known, arguments.next()?))) {
            let takes_value = |name: &str| {
                let found = known.split(' ').find(|option| option.trim_end_matches(':') == name);
                found.map(|option| option.ends_with(':')).ok_or_else(|| not_simulated(format!("the option {argument}")))
            };
            let mut value_of = |attached: &str| match attached {
                "" => arguments.next().ok_or_else(|| format!("{argument} needs a value")),
                attached => Ok(attached.to_owned()),
            };
            match argument.strip_prefix('-').filter(|rest| !rest.is_empty()) {
                None => self.operands.push(argument.clone()),
                Some("-") => break,
                Some(count) if count.parse::<u32>().is_ok() && takes_value("n") == Ok(true) => {
                    self.options.push(("n".to_owned(), count.to_owned()));
                }
                Some(long) if long.starts_with('-') => {
                    let (name, attached) = long[1..].split_once('=').unwrap_or((&long[1..], ""));
                    let value = if takes_value(name)? { value_of(attached)? } else { String::new() };
                    self.options.push((name.to_owned(), value));
                }
                Some(letters) => {
                    for (at, letter) in letters.char_indices() {
                        let has_value = takes_value(&letter.to_string())?;
                        let value = if has_value { value_of(&letters[at + 1..])? } else { String::new() };
                        self.options.push((letter.to_string(), value));
                        if has_value {
                            break;
                        }
                    }
                }
            }
        }
        self.operands.extend(arguments);
        Ok(())
    }

    fn values(&self, option: &str) -> Vec<String> {
        self.options.iter().filter(|(name, _)| name == option).map(|(_, value)| value.clone()).collect()
    }

    fn value(&self, option: &str) -> Option<String> {
        self.values(option).pop()
    }

    fn has(&self, option: &str) -> bool {
        self.value(option).is_some()
    }

    fn first_operand(&mut self) -> Result<String, String> {
        if self.operands.is_empty() { Err("missing operand".to_owned()) } else { Ok(self.operands.remove(0)) }
    }

    fn say(&mut self, line: impl Display) -> Outcome {
        self.print(format!("{line}\n"))
    }

    fn say_all(&mut self, lines: impl IntoIterator<Item = impl Display>) -> Outcome {
        lines.into_iter().try_fold(0, |_, line| self.say(line))
    }

    fn print(&mut self, bytes: impl AsRef<[u8]>) -> Outcome {
        self.output.extend(bytes.as_ref());
        if self.output.len() > MAX_BYTES { Err(too_much()) } else { Ok(0) }
    }

    fn complain(&mut self, complaint: impl Display) -> i32 {
        self.errors += &format!("{}: {complaint}\n", self.name);
        1
    }

    fn disk(&mut self) -> &mut Disk {
        &mut self.shop.machines[self.host].disk
    }

    fn path(&self, named: &str) -> String {
        resolve(&self.shell.directory, named)
    }

    fn entry(&self, named: &str) -> Result<&Entry, DiskError> {
        let found = self.shop.machines[self.host].disk.get(&self.path(named));
        if named.is_empty() { Err(DiskError::Missing) } else { found }
    }

    /// Does something to each operand, by its absolute path, and goes on after a failure.
    fn each_path(&mut self, act: impl Fn(&mut Disk, &str, &str) -> Result<(), DiskError>) -> Outcome {
        for named in std::mem::take(&mut self.operands) {
            let (path, shell) = (self.path(&named), self.shell);
            if let Err(error) = act(self.disk(), &path, &shell.user) {
                self.complain(format_args!("{named}: {error}"));
            }
        }
        Ok(0)
    }

    /// The operands that can be read, with their content. With no operand, standard input.
    fn sources(&mut self) -> Result<Vec<(String, Vec<u8>)>, String> {
        let mut sources = Vec::new();
        for named in if self.operands.is_empty() { vec!["-".to_owned()] } else { self.operands.clone() } {
            let (path, shell) = (self.path(&named), self.shell);
            match if named == "-" { Ok(self.input.take()) } else { self.disk().read(&path, &shell.user).map(Vec::from) }
            {
                Ok(bytes) if self.bytes_read + bytes.len() > MAX_BYTES => return Err(too_much()),
                Ok(bytes) => {
                    self.bytes_read += bytes.len();
                    sources.push((named, bytes));
                }
                Err(error) => drop(self.complain(format_args!("{named}: {error}"))),
            }
        }
        Ok(sources)
    }

    fn bytes(&mut self) -> Result<Vec<u8>, String> {
        Ok(self.sources()?.into_iter().flat_map(|(_, bytes)| bytes).collect())
    }

    fn text(&mut self) -> Result<String, String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).into_owned())
    }
}
