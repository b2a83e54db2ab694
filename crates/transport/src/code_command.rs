//! The operator's program that prints an MFA code or a password.

use std::ffi::OsString;
use std::fmt;
use std::process::Stdio;
use std::time::Duration;

use castellan_system::text::decode_lossy;
use castellan_system::{descriptors, program};
use secrecy::SecretString;
use sha2::{Digest, Sha256};
use tokio::io::AsyncReadExt;
use tokio::process::Child;

use super::process_group::KillOnDrop;

/// Long enough to touch a token or unlock a password manager.
pub(super) const TIME_LIMIT: Duration = Duration::from_secs(60);
const MAX_OUTPUT_BYTES: usize = 1024;
const MAX_CODE_CHARS: usize = 128;

#[derive(Clone)]
pub struct CodeCommand {
    pub argv: Vec<String>,
    /// All that the program inherits.
    pub environment: Vec<(OsString, OsString)>,
}

impl CodeCommand {
    /// A hash of the command. It is cut to 24 bits, because an argument may be a secret.
    pub(super) fn tag(&self) -> String {
        hex::encode(&Sha256::digest(self.argv.join("\0"))[..3])
    }

    /// The first line that it prints, as password managers give it.
    pub async fn password(&self) -> Result<SecretString, String> {
        let printed = self.printed(TIME_LIMIT).await?;
        let line = printed.lines().next().filter(|line| !line.is_empty() && !line.contains(char::is_control));
        line.map(SecretString::from).ok_or_else(|| "did not print a password on its first line".to_owned())
    }

    /// The error holds nothing that the program printed, since the model will read it.
    async fn printed(&self, limit: Duration) -> Result<String, String> {
        let (program, arguments) = self.argv.split_first().ok_or("is empty")?;
        let mut command = program::in_background(program);
        command.args(arguments).env_clear().envs(self.environment.iter().cloned()).kill_on_drop(true);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut running =
            KillOnDrop(descriptors::spawn(&mut command).map_err(|error| format!("could not be started ({error})"))?);
        let printed = tokio::time::timeout(limit, output(&mut running.0)).await;
        let printed = printed.map_err(|_| format!("did not finish in {} s", limit.as_secs()))??;
        Ok(decode_lossy(&printed).into_owned())
    }

    pub(super) async fn run(&self, limit: Duration) -> Result<SecretString, String> {
        let text = self.printed(limit).await?;
        let text = text.trim();
        let in_groups = text.chars().all(|c| c.is_ascii_digit() || c == ' ');
        let code = if in_groups { text.replace(' ', "") } else { text.to_owned() };
        match (1..=MAX_CODE_CHARS).contains(&code.len()) && code.chars().all(|c| c.is_ascii_graphic()) {
            true => Ok(code.into()),
            false => Err("did not print a code and nothing else".to_owned()),
        }
    }
}

async fn output(child: &mut Child) -> Result<Vec<u8>, String> {
    let mut printed = Vec::new();
    let mut stdout = child.stdout.take().ok_or("has no output")?.take(MAX_OUTPUT_BYTES as u64 + 1);
    stdout.read_to_end(&mut printed).await.map_err(|error| format!("could not be read ({error})"))?;
    if printed.len() > MAX_OUTPUT_BYTES {
        return Err(format!("printed more than {MAX_OUTPUT_BYTES} bytes"));
    }
    match child.wait().await.map_err(|error| format!("could not be waited for ({error})"))? {
        status if status.success() => Ok(printed),
        status => Err(format!("failed ({status})")),
    }
}

impl fmt::Debug for CodeCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CodeCommand").finish_non_exhaustive()
    }
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    async fn run(script: &str, limit: Duration) -> Result<String, String> {
        let argv = ["/bin/sh", "-c", script].map(String::from).to_vec();
        let command = CodeCommand { argv, environment: vec![("PATH".into(), "/usr/bin:/bin".into())] };
        command.run(limit).await.map(|code| code.expose_secret().to_owned())
    }

    #[tokio::test]
    async fn only_a_lone_code_from_a_successful_program_is_taken() {
        assert_eq!(run(r"printf ' 123 456\r\n'; echo noise >&2", TIME_LIMIT).await.unwrap(), "123456");
        for (script, cause) in [
            ("echo 123456; exit 3", "exit status: 3"),
            ("echo jump 123456", "nothing else"),
            ("echo 123456; echo 123456", "nothing else"),
            ("true", "nothing else"),
            ("yes 123456", "more than 1024"),
        ] {
            let error = run(script, TIME_LIMIT).await.unwrap_err();
            assert!(error.contains(cause) && !error.contains("123456"), "{script}: {error}");
        }
        assert!(run("sleep 600", Duration::from_millis(20)).await.unwrap_err().contains("did not finish"));
    }
}
