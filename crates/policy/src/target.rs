//! What a target's name says about the way to it.

use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Target<'a> {
    Local,
    Spawn(&'a str),
    Ssh(&'a str),
    /// An asset's name or address.
    Bastion(&'a str),
}

impl<'a> Target<'a> {
    /// Anything that names no other route is a bastion asset, whichever routes are enabled.
    pub fn parse(text: &'a str) -> Self {
        let text = text.trim();
        match text.split_once(':') {
            None if text == "local" => Self::Local,
            Some(("spawn", name)) => Self::Spawn(name.trim()),
            Some(("ssh", alias)) => Self::Ssh(alias.trim()),
            Some(("bastion", asset)) => Self::Bastion(asset.trim()),
            _ => Self::Bastion(text),
        }
    }

    /// Without its route.
    pub fn bare_name(self) -> &'a str {
        match self {
            Self::Local => "local",
            Self::Spawn(name) | Self::Ssh(name) | Self::Bastion(name) => name,
        }
    }

    /// Whether no bastion is on the way.
    pub fn is_direct(self) -> bool {
        !matches!(self, Self::Bastion(_))
    }
}

/// The shortest spelling that parses back to the same target.
impl fmt::Display for Target<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Local => f.write_str("local"),
            Self::Spawn(name) => write!(f, "spawn:{name}"),
            Self::Ssh(alias) => write!(f, "ssh:{alias}"),
            Self::Bastion(asset) if Target::parse(asset) == *self => f.write_str(asset),
            Self::Bastion(asset) => write!(f, "bastion:{asset}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_exact_prefixes_choose_a_route() {
        for (text, target, shortest) in [
            (" local ", Target::Local, "local"),
            ("Local", Target::Bastion("Local"), "Local"),
            ("ssh:web", Target::Ssh("web"), "ssh:web"),
            ("spawn: db", Target::Spawn("db"), "spawn:db"),
            ("fd00::1", Target::Bastion("fd00::1"), "fd00::1"),
            ("bastion:web", Target::Bastion("web"), "web"),
            ("bastion:local", Target::Bastion("local"), "bastion:local"),
            ("bastion:bastion:x", Target::Bastion("bastion:x"), "bastion:bastion:x"),
        ] {
            assert_eq!((Target::parse(text), target.to_string().as_str()), (target, shortest));
        }
    }
}
