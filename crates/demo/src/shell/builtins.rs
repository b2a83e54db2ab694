//! Finds what a command's name stands for, and has the commands that work on the shell itself.

use super::run::{Run, Status, Stop, Streams};
use super::syntax;
use crate::disk::{ROOT, resolve};
use crate::programs::{self, Call};
use crate::shop::user_id;

const NOT_FOUND: i32 = 127;

impl Run<'_> {
    pub fn execute(&mut self, words: &[String], streams: &Streams) -> Status {
        let [name, arguments @ ..] = words else { return Ok(0) };
        if let Some(function) = self.shell.functions.get(name).cloned() {
            let outer = std::mem::replace(&mut self.shell.arguments, arguments.to_vec());
            let status = self.command(&function, streams);
            self.shell.arguments = outer;
            return if let Err(Stop::Return(status)) = status { Ok(status) } else { status };
        }
        let number = arguments.first().and_then(|number| number.parse::<u8>().ok());
        let status = number.map_or(self.shell.status, i32::from);
        match (crate::disk::file_name(name), arguments) {
            ("exit", _) => return Err(Stop::Exit(status)),
            ("return", _) => return Err(Stop::Return(status)),
            ("break", _) => return Err(Stop::Break),
            ("continue", _) => return Err(Stop::Continue),
            ("false", _) => return Ok(1),
            // There are no signals, aliases or terminal modes, and no time passes within a command.
            (":" | "true" | "unalias" | "stty" | "sync" | "sleep" | "umask", _) => {}
            ("set", [option]) if option == "-C" => {}
            ("trap", [action, signal]) if signal == "0" || signal == "EXIT" => self.shell.on_exit = action.clone(),
            ("trap", _) => {}
            ("shift", _) => {
                let count = usize::from(number.unwrap_or(1)).min(self.shell.arguments.len());
                self.shell.arguments.drain(..count);
            }
            ("export", _) => {
                for (name, value) in arguments.iter().filter_map(|argument| argument.split_once('=')) {
                    self.assign(name, value.to_owned())?;
                }
            }
            ("unset", _) => arguments.iter().for_each(|name| drop(self.shell.variables.remove(name))),
            ("cd", _) => return self.change_directory(arguments, streams),
            ("command", [option, name]) if option == "-v" => return self.locate(name, streams),
            ("which" | "type", [name]) => return self.locate(name, streams),
            ("timeout", [_, command @ ..]) | ("command", command) => return self.child(command, streams),
            ("exec", [_, ..]) => return Err(Stop::Exit(self.nested(|run| run.execute(arguments, streams))?)),
            ("sudo", _) => return self.sudo(arguments, streams),
            ("sh" | "bash", [option, script, rest @ ..]) if option == "-c" => {
                return self.subshell(|run| {
                    run.shell.arguments = rest.iter().skip(1).cloned().collect();
                    run.script(script, streams)
                });
            }
            (name, _) => return self.program(name, arguments, streams),
        }
        Ok(0)
    }

    pub fn script(&mut self, text: &str, streams: &Streams) -> Status {
        match syntax::script(text) {
            Ok(list) => self.list(&list, streams),
            Err(error) => self.complain(streams, &error.to_string(), 2),
        }
    }

    fn child(&mut self, words: &[String], streams: &Streams) -> Status {
        self.nested(|run| run.subshell(|run| run.execute(words, streams)))
    }

    fn program(&mut self, name: &str, arguments: &[String], streams: &Streams) -> Status {
        let Some(program) = programs::find(name) else {
            return self.complain(streams, &format!("{name}: not found (the demo does not simulate it)"), NOT_FOUND);
        };
        let mut call = Call::new(name, self.shop, self.host, self.now, self.shell, &streams.input);
        let status = program.run(&mut call, arguments);
        let Call { output, errors, then, bytes_read, .. } = call;
        self.charge(bytes_read)?;
        self.write(streams, 1, &output)?;
        self.write(streams, 2, errors.as_bytes())?;
        then.iter().try_fold(status, |status, words| Ok(status.max(self.child(words, streams)?)))
    }

    fn locate(&mut self, name: &str, streams: &Streams) -> Status {
        if programs::find(name).is_none() && !["sh", "bash", "sudo", "timeout"].contains(&name) {
            return Ok(1);
        }
        self.write(streams, 1, format!("{name}\n").as_bytes()).map(|()| 0)
    }

    fn change_directory(&mut self, arguments: &[String], streams: &Streams) -> Status {
        let named = arguments.last().filter(|word| !word.starts_with('-')).cloned();
        let named = named.or_else(|| self.parameter("HOME")).unwrap_or_default();
        let path = resolve(&self.shell.directory, &named);
        if !self.shop.machines[self.host].disk.get(&path).is_ok_and(|entry| entry.is_folder) {
            return self.complain(streams, &format!("cd: can't cd to {named}"), 2);
        }
        self.shell.directory = path;
        Ok(0)
    }

    /// It lets everybody do everything, and asks for no password.
    fn sudo(&mut self, mut words: &[String], streams: &Streams) -> Status {
        let mut user = ROOT;
        loop {
            match words {
                [option, name, rest @ ..] if option == "-u" => (user, words) = (name, rest),
                [option, rest @ ..] if ["-k", "-n", "-i", "-H", "-Hs", "--"].contains(&option.as_str()) => words = rest,
                _ => break,
            }
        }
        match words {
            _ if user_id(user).is_none() => self.complain(streams, &format!("sudo: unknown user {user}"), 1),
            [] => Err(Stop::Login(user.to_owned())),
            command => self.subshell(|run| {
                run.shell.user = user.to_owned();
                run.child(command, streams)
            }),
        }
    }
}
