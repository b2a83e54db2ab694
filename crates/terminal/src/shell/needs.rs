//! What a command needs from its terminal, judged by its words.
//!
//! Quoting is ignored throughout. A false match only adds a block around the command. A missed one ends in a timeout,
//! or in a stop that names the pager or the prompt.

/// Words that can leave the prompt or the terminal changed, so the command is followed by a restore.
const DISTURBING: [&str; 9] = ["stty", "reset", "tset", "PS0", "PS1", "PS2", "PROMPT", "PROMPT_COMMAND", "COLUMNS"];
/// Words that can end the shell.
const ENDING: [&str; 8] = ["exit", "logout", "exec", "kill", "pkill", "killall", "reboot", "shutdown"];
/// Programs that read the terminal when given nothing but options.
const FILTERS: [&str; 10] = ["cat", "head", "tail", "sort", "uniq", "wc", "tac", "nl", "base64", "md5sum"];
/// Programs that run another with an environment of their own, without our settings for pagers and width.
const USER_SWITCHERS: [&str; 5] = ["sudo", "su", "doas", "runuser", "pkexec"];
const PAGING: &str = "git psql journalctl systemctl loginctl timedatectl resolvectl networkctl coredumpctl busctl \
    machinectl localectl bootctl systemd-analyze systemd-cgls systemd-delta nmcli aws";
/// With one of these and no `status`, `systemctl` has nothing to page.
const SYSTEMCTL_ACTIONS: &str = "start stop restart reload enable disable mask unmask daemon-reload is-active is-enabled \
    is-failed reset-failed";
/// Programs that cut their rows to 80 columns on a terminal of no width.
const CUTTING: &str = "ps pstree top w lsblk findmnt lsns lslocks";
/// Programs that try an empty password at end-of-file, which counts against the account.
const ASKING: &str = "su ksu sg doas pkexec passwd kinit ssh scp sftp rsync ssh-copy-id smbclient";
/// The same, if given one of these words.
const ASKING_WITH: [(&str, &str); 3] =
    [("mysql", "-p --password"), ("ldap", "-W"), ("git", "clone fetch pull push ls-remote")];
/// Words that can stand before a program's name.
const LEADING: &str =
    "! { if then else elif do while until time command env nice nohup timeout xargs eval exec sh bash dash zsh ksh";

/// The size that the terminal must report.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Room {
    /// `screen` would resize the session that it attaches to, and our usual width can crash it.
    Ordinary,
    Wide,
    /// A pager prints what fits on one screen, and ends.
    WideAndTall,
}

/// What a command that may ask for a password does with its standard input.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Asks {
    OnStandardInput,
    OnTheTerminal,
}

pub(super) fn mentions(command: &str, words: &[&str]) -> bool {
    command.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| words.contains(&word))
}

fn is_listed(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

/// Each word, with a program's directory removed.
fn words(command: &str) -> impl Iterator<Item = &str> + Clone {
    let words = command.split(|c: char| c.is_whitespace() || "'\"`;&|()".contains(c)).filter(|word| !word.is_empty());
    words.map(|word| word.rsplit_once("bin/").map_or(word, |(_, name)| name))
}

/// The first program of each pipeline, with its arguments.
fn pipeline_heads(command: &str) -> impl Iterator<Item = std::str::SplitWhitespace<'_>> {
    command.split([';', '&', '\n']).filter_map(|pipeline| pipeline.split('|').next()).map(str::split_whitespace)
}

pub(super) fn may_end_shell(command: &str) -> bool {
    mentions(command, &ENDING)
}

pub(super) fn may_disturb_terminal(command: &str) -> bool {
    mentions(command, &DISTURBING) || sources_a_file(command)
}

pub(super) fn may_change_locale(command: &str) -> bool {
    mentions(command, &["LANG", "LC_ALL", "LC_CTYPE"]) || sources_a_file(command)
}

pub(super) fn may_start_background(command: &str) -> bool {
    let ends_command = |next: char| next.is_whitespace() || matches!(next, ')' | '}');
    command.replace("&&", "").split('&').skip(1).any(|after| after.chars().next().is_none_or(ends_command))
}

pub(super) fn plainly_reads_terminal(command: &str) -> bool {
    pipeline_heads(command).any(|mut words| match words.next() {
        Some("read") => true,
        Some(program) => FILTERS.contains(&program) && words.all(|word| word.starts_with('-')),
        None => false,
    })
}

/// As in `exec 2>/dev/null`, which would take our prompt with it.
pub(super) fn may_redirect_shell(command: &str) -> bool {
    sources_a_file(command) || first_argument_of_exec(command).any(|word| word.contains('>'))
}

pub(super) fn may_be_one_subshell(command: &str) -> bool {
    command.lines().any(|line| line.trim_start().starts_with(['(', '{']))
}

pub(super) fn replaces_shell(command: &str) -> bool {
    first_argument_of_exec(command).any(|word| !word.contains(['>', '<']))
}

fn first_argument_of_exec(command: &str) -> impl Iterator<Item = &str> {
    pipeline_heads(command).filter_map(|mut words| words.next().filter(|word| *word == "exec").and(words.next()))
}

fn sources_a_file(command: &str) -> bool {
    pipeline_heads(command).any(|mut words| matches!(words.next(), Some("." | "source")))
}

/// `pagers_are_off` is whether the shell's own environment turns them off. Output into a pipe needs no room.
pub(super) fn room(command: &str, pagers_are_off: bool) -> Option<Room> {
    let attaches = |option: &str| option.starts_with('-') && option.contains(['x', 'r', 'R']);
    if words(command).skip_while(|word| *word != "screen").any(attaches) {
        return Some(Room::Ordinary);
    }
    if pagers_are_off && !mentions(command, &USER_SWITCHERS) {
        return None;
    }
    let command = command.replace("||", ";");
    let last_stages = command.split([';', '&', '\n']).filter_map(|pipeline| pipeline.rsplit('|').next());
    let mut room = None;
    for stage in last_stages {
        let has = |list: &str| words(stage).any(|word| is_listed(list, word));
        let only_acts = has("systemctl") && has(SYSTEMCTL_ACTIONS) && !has("status");
        let pages = (has(PAGING) && !only_acts) || (has("dpkg dpkg-query apt") && has("-l --list list show"));
        if pages && !has("--no-pager") {
            return Some(Room::WideAndTall);
        } else if has(CUTTING) || pages {
            room = Some(Room::Wide);
        }
    }
    room
}

pub(super) fn asks_for_password(command: &str) -> Option<Asks> {
    let mut asks = None;
    for simple in command.split([';', '&', '|', '\n', '(', '`']) {
        let is_leading = |word: &&str| {
            is_listed(LEADING, word) || word.contains('=') || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        };
        let mut words = words(simple).skip_while(is_leading);
        let Some(program) = words.next() else { continue };
        let has = |list: &str| words.clone().any(|word| is_listed(list, word));
        let with_option = |(family, options): &(&str, &str)| program.starts_with(family) && has(options);
        if is_listed(ASKING, program) || ASKING_WITH.iter().any(with_option) {
            // `ssh -t` wants a terminal there too.
            if is_listed("su ksu sg passwd kinit", program) || has("-t -tt") {
                return Some(Asks::OnStandardInput);
            }
            asks = Some(Asks::OnTheTerminal);
        }
    }
    asks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_would_be_paged_or_cut_gets_more_room() {
        for (command, expected) in [
            ("cd /srv && sudo git log", Some(Room::WideAndTall)),
            ("su - app -c '/usr/bin/systemctl status shop'", Some(Room::WideAndTall)),
            ("sudo systemctl --no-pager list-units", Some(Room::Wide)),
            ("sudo ps aux || true", Some(Room::Wide)),
            ("sudo git log | head", None),
            ("sudo systemctl restart shop", None),
            ("sudo ls /srv/git", None),
            ("git log", None),
        ] {
            assert_eq!(room(command, true), expected, "{command}");
        }
        assert_eq!(room("git log", false), Some(Room::WideAndTall));
    }

    #[test]
    fn a_program_that_asks_is_known_by_its_place_in_the_line() {
        for (command, expected) in [
            ("id; LANG=C timeout 5 /bin/su - app -c id", Some(Asks::OnStandardInput)),
            ("bash -c 'su app -c id'", Some(Asks::OnStandardInput)),
            ("x=$(ssh db uptime)", Some(Asks::OnTheTerminal)),
            ("mysqldump -u root -p shop", Some(Asks::OnTheTerminal)),
            ("mysql -e 'select 1'", None),
            ("systemctl status ssh; cat /etc/passwd", None),
        ] {
            assert_eq!(asks_for_password(command), expected, "{command}");
        }
    }
}
