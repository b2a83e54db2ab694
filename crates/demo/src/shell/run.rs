//! Runs parsed commands. The stages of a pipeline run one after the other, each to its end.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::pattern::{self, text};
use super::syntax::{Body, Command, List, Redirect, Word};
use crate::disk::{DiskError, resolve};
use crate::shop::{HOSTS, Shop, home};

/// What one typed command may cost: a unit for each byte that it handles, and [`COMMAND_COST`] for each command.
const MAX_COST: usize = 4_000_000;
const COMMAND_COST: usize = 1_000;
const MAX_DEPTH: usize = 64;
const MAX_NAMES: usize = 200;
const MAX_VARIABLE_BYTES: usize = 1024 * 1024;

/// What a shell remembers between commands. Every variable counts as exported.
#[derive(Clone)]
pub struct Shell {
    pub user: String,
    pub directory: String,
    pub variables: BTreeMap<String, String>,
    pub functions: BTreeMap<String, Rc<Command>>,
    pub arguments: Vec<String>,
    pub status: i32,
    /// The command that `trap` has set for the shell's end.
    pub on_exit: String,
}

impl Shell {
    pub fn login(host: usize, user: &str) -> Self {
        let (name, directory) = (HOSTS[host].name, home(user));
        let prompt = format!("{user}@{name}:~$ ");
        let variables = [
            ("HOME", directory.as_str()),
            ("HOSTNAME", name),
            ("LANG", "C.UTF-8"),
            ("PATH", "/usr/sbin:/usr/bin"),
            ("PS1", &prompt),
            ("PS2", "> "),
            ("USER", user),
        ];
        Self {
            user: user.to_owned(),
            variables: variables.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            directory,
            functions: BTreeMap::new(),
            arguments: Vec::new(),
            status: 0,
            on_exit: String::new(),
        }
    }
}

/// Why the commands that follow do not run.
pub enum Stop {
    Exit(i32),
    Return(i32),
    Break,
    Continue,
    /// The shell is replaced by one of this user.
    Login(String),
    /// Ends the whole typed command.
    Error(String),
}

pub type Status = Result<i32, Stop>;
pub type Buffer = Rc<RefCell<Vec<u8>>>;

#[derive(Clone)]
enum Sink {
    Buffer(Buffer),
    File { path: String, user: String },
    Closed,
}

#[derive(Clone)]
pub struct Streams {
    pub input: Buffer,
    /// By descriptor.
    outputs: BTreeMap<usize, Sink>,
}

impl Streams {
    pub fn to(screen: &Buffer) -> Self {
        Self { input: Buffer::default(), outputs: [1, 2].map(|number| (number, Sink::Buffer(screen.clone()))).into() }
    }

    /// The same streams, with standard output going to a new buffer.
    pub fn capturing(&self) -> (Buffer, Self) {
        let (buffer, mut streams) = (Buffer::default(), self.clone());
        streams.outputs.insert(1, Sink::Buffer(buffer.clone()));
        (buffer, streams)
    }
}

/// One typed command on its way.
pub struct Run<'a> {
    pub shop: &'a mut Shop,
    pub host: usize,
    pub now: i64,
    pub shell: &'a mut Shell,
    /// Of the last `$(…)`, which is the status of a command that only assigns.
    pub substituted_status: i32,
    cost: usize,
    depth: usize,
}

impl<'a> Run<'a> {
    pub fn new(shop: &'a mut Shop, host: usize, now: i64, shell: &'a mut Shell) -> Self {
        Self { shop, host, now, shell, substituted_status: 0, cost: 0, depth: 0 }
    }

    pub fn charge(&mut self, cost: usize) -> Result<(), Stop> {
        self.cost += cost;
        match self.cost > MAX_COST {
            true => Err(Stop::Error("stopped, because that is more work than the demo simulates".to_owned())),
            false => Ok(()),
        }
    }

    pub fn charge_command(&mut self) -> Result<(), Stop> {
        self.charge(COMMAND_COST)
    }

    pub fn nested(&mut self, run: impl FnOnce(&mut Self) -> Status) -> Status {
        self.charge_command()?;
        if self.depth >= MAX_DEPTH {
            return Err(Stop::Error("the demo does not simulate commands that are nested so deeply".to_owned()));
        }
        self.depth += 1;
        let status = run(self);
        self.depth -= 1;
        status
    }

    pub fn assign(&mut self, name: &str, value: String) -> Result<(), Stop> {
        let others = self.shell.variables.iter().filter(|(other, _)| *other != name);
        let (count, bytes) =
            others.fold((0, 0), |(count, bytes), (name, value)| (count + 1, bytes + name.len() + value.len()));
        if count >= MAX_NAMES || bytes + name.len() + value.len() > MAX_VARIABLE_BYTES {
            return Err(Stop::Error("the demo's shell has no room for more variables".to_owned()));
        }
        self.shell.variables.insert(name.to_owned(), value);
        Ok(())
    }

    pub fn write(&mut self, streams: &Streams, descriptor: usize, bytes: &[u8]) -> Result<(), Stop> {
        self.charge(bytes.len())?;
        match streams.outputs.get(&descriptor) {
            Some(Sink::Buffer(buffer)) => buffer.borrow_mut().extend(bytes),
            Some(Sink::File { path, user }) if !bytes.is_empty() => {
                let written = self.shop.machines[self.host].disk.append(path, user, self.now, bytes);
                written.map_err(|error| Stop::Error(format!("{path}: {error}")))?;
            }
            _ => {}
        }
        Ok(())
    }

    pub fn complain(&mut self, streams: &Streams, message: &str, status: i32) -> Status {
        self.write(streams, 2, format!("sh: {message}\n").as_bytes()).map(|()| status)
    }

    pub fn subshell(&mut self, run: impl FnOnce(&mut Self) -> Status) -> Status {
        let saved = self.shell.clone();
        let status = run(self);
        *self.shell = saved;
        match status {
            Err(Stop::Exit(status) | Stop::Return(status)) => Ok(status),
            Err(Stop::Break | Stop::Continue | Stop::Login(_)) => Ok(0),
            other => other,
        }
    }

    pub fn list(&mut self, list: &List, streams: &Streams) -> Status {
        let mut status = 0;
        for pipeline in list {
            if pipeline.needs_success.is_none_or(|needs_success| needs_success == (status == 0)) {
                status = self.pipeline(&pipeline.commands, streams)?;
                status = if pipeline.is_negated { i32::from(status == 0) } else { status };
                self.shell.status = status;
            }
        }
        Ok(status)
    }

    fn pipeline(&mut self, commands: &[Command], streams: &Streams) -> Status {
        let [earlier @ .., last] = commands else { return Ok(0) };
        if earlier.is_empty() {
            return self.command(last, streams);
        }
        let mut streams = streams.clone();
        for command in earlier {
            let (output, captured) = streams.capturing();
            self.subshell(|run| run.command(command, &captured))?;
            streams.input = output;
        }
        self.subshell(|run| run.command(last, &streams))
    }

    pub fn command(&mut self, command: &Command, streams: &Streams) -> Status {
        let mut streams = streams.clone();
        for redirect in &command.redirects {
            let target = text(&self.whole(&redirect.target, &streams)?);
            if let Err(error) = self.redirect(redirect, &target, &mut streams) {
                return self.complain(&streams, &format!("{target}: {error}"), 2);
            }
        }
        self.nested(|run| run.body(&command.body, &streams))
    }

    fn redirect(&mut self, redirect: &Redirect, target: &str, streams: &mut Streams) -> Result<(), DiskError> {
        let (path, user) = (resolve(&self.shell.directory, target), self.shell.user.clone());
        let disk = &mut self.shop.machines[self.host].disk;
        let sink = match redirect.operator {
            "<&" => return Ok(()),
            "<" => {
                let bytes = disk.read(&path, &user).or_else(|error| match error {
                    DiskError::IsFolder => Ok(&[][..]),
                    other => Err(other),
                });
                streams.input = Rc::new(bytes?.to_vec().into());
                return Ok(());
            }
            ">&" => {
                target.parse().ok().and_then(|number| streams.outputs.get(&number).cloned()).unwrap_or(Sink::Closed)
            }
            ">>" => disk.append(&path, &user, self.now, &[]).map(|()| Sink::File { path, user })?,
            _ => disk.write(&path, &user, self.now, &[]).map(|()| Sink::File { path, user })?,
        };
        streams.outputs.insert(redirect.descriptor, sink);
        Ok(())
    }

    fn body(&mut self, body: &Body, streams: &Streams) -> Status {
        match body {
            Body::Simple { assignments, words } => self.simple(assignments, words, streams),
            Body::Group(list) => self.list(list, streams),
            Body::Subshell(list) => self.subshell(|run| run.list(list, streams)),
            Body::If { condition, then, otherwise } => match self.list(condition, streams)? {
                0 => self.list(then, streams),
                _ => otherwise.as_ref().map_or(Ok(0), |otherwise| self.body(otherwise, streams)),
            },
            Body::Loop { while_success, condition, body } => {
                self.repeat(body, streams, |run| Ok((run.list(condition, streams)? == 0) == *while_success))
            }
            Body::For { name, items, body } => {
                let mut items = match items {
                    Some(items) => self.arguments(items, streams)?.into_iter(),
                    None => self.shell.arguments.clone().into_iter(),
                };
                self.repeat(body, streams, |run| {
                    Ok(items.next().map(|item| run.assign(name, item)).transpose()?.is_some())
                })
            }
            Body::Case { subject, arms } => {
                let subject = text(&self.whole(subject, streams)?);
                for (patterns, list) in arms {
                    for pattern in patterns {
                        self.charge_command()?;
                        if pattern::matcher(&self.whole(pattern, streams)?)(&subject) {
                            return self.list(list, streams);
                        }
                    }
                }
                Ok(0)
            }
            Body::Function { .. } if self.shell.functions.len() >= MAX_NAMES => {
                Err(Stop::Error("the demo's shell has no room for more functions".to_owned()))
            }
            Body::Function { name, body } => {
                self.shell.functions.insert(name.clone(), body.clone());
                Ok(0)
            }
        }
    }

    fn repeat(
        &mut self,
        body: &List,
        streams: &Streams,
        mut goes_on: impl FnMut(&mut Self) -> Result<bool, Stop>,
    ) -> Status {
        let mut status = 0;
        while goes_on(self)? {
            self.charge_command()?;
            status = match self.list(body, streams) {
                Err(Stop::Break) => return Ok(0),
                Err(Stop::Continue) => 0,
                other => other?,
            };
        }
        Ok(status)
    }

    fn simple(&mut self, assignments: &[(String, Word)], words: &[Word], streams: &Streams) -> Status {
        self.substituted_status = 0;
        let arguments = self.arguments(words, streams)?;
        let assign_and_run = |run: &mut Self| {
            for (name, value) in assignments {
                let value = text(&run.whole(value, streams)?);
                run.assign(name, value)?;
            }
            if arguments.is_empty() { Ok(run.substituted_status) } else { run.execute(&arguments, streams) }
        };
        // An assignment in front of a command holds for that command alone.
        if assignments.is_empty() || arguments.is_empty() {
            assign_and_run(self)
        } else {
            self.subshell(assign_and_run)
        }
    }
}
