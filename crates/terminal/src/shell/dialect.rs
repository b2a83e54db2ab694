//! The shells we can drive, how they are told apart, and how one is started from another.

/// No line we accept reaches this width, so no editor wraps one and the bastion reads each whole.
pub const SHELL_COLUMNS: u16 = 16384;
/// The width until a shell has shown its prompt. [`SHELL_COLUMNS`] can crash a tmux or screen that the login attaches
/// to.
pub const LOGIN_COLUMNS: u16 = 200;
pub const SHELL_ROWS: u16 = 50;

/// Valid in fish too. In csh it causes an error that identifies csh. The leading blank keeps it out of most histories.
pub(super) const PROBE: &str =
    r#" echo "castellan-shell,$BASH_VERSION,$ZSH_VERSION,$KSH_VERSION,$FISH_VERSION,$RANDOM,""#;
/// For a login that has `set -u`.
pub(super) const GUARDED_PROBE: &str =
    r#" echo "castellan-shell,${BASH_VERSION-},${ZSH_VERSION-},${KSH_VERSION-},,${RANDOM-},""#;
/// From fish or csh. The second is for a `.bashrc` that starts fish again: it reads the administrator's file alone.
pub(super) const SWITCHES_TO_POSIX: [&str; 2] =
    [" sh -c 'if command -v bash >/dev/null; then bash; else sh; fi'; exit", " bash --rcfile /etc/bashrc; exit"];
/// Asked of an SSH server in place of a login that attaches to a multiplexer. It skips the user's start-up files and
/// reads the administrator's, so what those enforce still holds. A restricted shell refuses its `exec`.
pub const OWN_SHELL: &str = "exec sh -c 'case $SHELL in *zsh) ZDOTDIR=/dev/null exec \"$SHELL\" -l;; esac; \
     command -v bash >/dev/null && exec bash --rcfile /etc/profile -i; ENV=/etc/profile exec sh -i'";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Dialect {
    Bash,
    Zsh,
    Ksh,
    #[strum(to_string = "BusyBox ash")]
    BusyBox,
    /// dash, or any other shell without a line editor.
    #[default]
    #[strum(to_string = "sh")]
    Posix,
}

pub(super) enum Probed {
    Posix {
        dialect: Dialect,
        /// It can be made to print a mark between reading a command and running it.
        can_mark_starts: bool,
    },
    Foreign,
    UnsetIsAnError,
}

impl Probed {
    /// Reads what followed the probe. `asked_position` is whether the shell sent `ESC[6n`, as BusyBox's editor does.
    pub fn read(text: &str, asked_position: bool) -> Option<Self> {
        let answer =
            text.lines().filter(|line| !line.contains('$')).find_map(|line| line.split_once("castellan-shell,"));
        if let Some((_, versions)) = answer {
            let set: Vec<bool> = versions.split(',').map(|version| !version.is_empty()).collect();
            let dialect = match set[..] {
                [_, _, _, true, _, _] => return Some(Self::Foreign),
                [true, _, _, _, _, _] => Dialect::Bash,
                [_, true, _, _, _, _] => Dialect::Zsh,
                [_, _, true, _, _, _] => Dialect::Ksh,
                [_, _, _, _, random, _] if random || asked_position => Dialect::BusyBox,
                [_, _, _, _, _, _] => Dialect::Posix,
                _ => return None,
            };
            // PS0 came with bash 4.4.
            let bash_version: Vec<u32> = versions.split('.').map_while(|number| number.parse().ok()).collect();
            let can_mark_starts = dialect == Dialect::Zsh || bash_version[..] >= [4, 4][..];
            return Some(Self::Posix { dialect, can_mark_starts });
        }
        let complaint = text.lines().find(|line| line.contains("_VERSION: "))?;
        let posix = complaint.contains("unbound variable") || complaint.contains("parameter not set");
        Some(if posix { Self::UnsetIsAnError } else { Self::Foreign })
    }
}

impl Dialect {
    /// Past this a line would be cut and then run: by the kernel at 4095 bytes, by BusyBox's editor at 1022.
    pub(super) fn max_line_bytes(self) -> usize {
        match self {
            Self::Bash => 16_000,
            Self::Zsh | Self::Ksh | Self::Posix => 4_000,
            Self::BusyBox => 1_000,
        }
    }

    /// Whether it has prompt hooks, and a history that a command can add to.
    pub(super) fn has_hooks(self) -> bool {
        matches!(self, Self::Bash | Self::Zsh)
    }
}
