//! Reads the prompt of one of KoKo's keyboard-interactive rounds.
//!
//! KoKo leaves these in English whatever the user's language. Only their punctuation is relied on all the same.

/// JumpServer has six.
const MAX_METHODS: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Round {
    /// Each method's number and name.
    Menu(Vec<(u32, String)>),
    Code {
        method: String,
    },
    Review,
    NoMethod,
    Unknown,
}

impl Round {
    pub fn read(prompt: &str) -> Self {
        let prompt = prompt.trim();
        let options: Vec<_> = prompt.lines().filter_map(option).take(MAX_METHODS).collect();
        let method = prompt.strip_prefix('[').and_then(|rest| rest.split_once(' ')).filter(|(name, _)| is_method(name));
        if !options.is_empty() && prompt.ends_with('>') {
            Self::Menu(options)
        } else if prompt.to_ascii_lowercase().contains("[y/n]") {
            Self::Review
        } else if let Some((method, _)) = method {
            Self::Code { method: method.to_owned() }
        } else if prompt == "exit now" {
            Self::NoMethod
        } else {
            Self::Unknown
        }
    }
}

fn option(line: &str) -> Option<(u32, String)> {
    let (number, name) = line.trim().split_once(". ").filter(|(_, name)| is_method(name))?;
    Some((number.parse().ok()?, name.to_owned()))
}

fn is_method(name: &str) -> bool {
    (1..=32).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

#[cfg(test)]
mod tests {
    use super::Round;

    #[test]
    fn each_round_is_recognised() {
        let menu = Round::Menu(vec![(1, "OTP".into()), (2, "OTP_RADIUS".into())]);
        for (prompt, round) in [
            ("\n1. OTP\n2. OTP_RADIUS\nOption> ", menu.clone()),
            ("1. OTP\r\n2. OTP_RADIUS\r\n选项> ", menu),
            ("[SMS Code]: ", Round::Code { method: "SMS".into() }),
            ("[OTP 验证码]：", Round::Code { method: "OTP".into() }),
            ("Do you want to continue [Y/n]? : ", Round::Review),
            ("exit now", Round::NoMethod),
            ("Password: ", Round::Unknown),
            ("", Round::Unknown),
        ] {
            assert_eq!(Round::read(prompt), round, "{prompt:?}");
        }
    }
}
