//! Entering a target that no bastion stands in front of.

use castellan_policy::Target;
use castellan_terminal::shell::LoginError;

use super::failures;
use super::navigator::Navigator;
use crate::failure::{Code, Failure};
use crate::host_quirks::Quirks;
use crate::place::Place;
use crate::pty_owner::{Arrival, Navigation, NavigationError};

type Entered = Result<Arrival, NavigationError>;

impl Navigator {
    pub async fn enter_directly(&mut self, target: &str) -> Result<Place, Failure> {
        self.account_prompt = None;
        self.free_channel().await;
        let (quirks, name) = (self.connector().services.host_quirks.clone(), Target::parse(target).to_string());
        let mut own_shell = quirks.of(&name).needs_own_shell;
        let mut entered = self.log_in(target, own_shell).await?;
        if !own_shell && matches!(Target::parse(target), Target::Ssh(_)) && meets_multiplexer(&entered) {
            self.close_channel().await;
            // If the server allows no such shell, the multiplexer is still what the user has to hear of.
            if let Ok(second @ Ok(_)) = self.log_in(target, true).await {
                entered = second;
                own_shell = true;
            }
        }
        quirks.set(&name, Quirks { needs_own_shell: own_shell && entered.is_ok(), ..Quirks::default() });
        match entered {
            Ok(Arrival::Shell { host, cwd }) => Ok(Place::new(target, host, cwd, None)),
            Ok(_) => Err(no_shell(target, NavigationError::OutOfPlace)),
            Err(error) => Err(no_shell(target, error)),
        }
    }

    async fn log_in(&mut self, target: &str, own_shell: bool) -> Result<Entered, Failure> {
        let pty = self.open_channel(target, own_shell).await?;
        tracing::debug!("waiting for the host's first prompt");
        Ok(pty.navigate(Navigation::AwaitShell, self.settings().enter_timeout).await)
    }
}

fn meets_multiplexer(entered: &Entered) -> bool {
    matches!(entered, Err(NavigationError::Login { error: LoginError::Multiplexer, .. }))
}

fn no_shell(target: &str, error: NavigationError) -> Failure {
    match error {
        NavigationError::Login { error: error @ LoginError::ShellEnded, screen } => {
            Failure { code: Code::AssetUnreachable, ..failures::unusable_login(target, &error, &screen) }
        }
        error @ (NavigationError::Login { .. } | NavigationError::TimedOut { .. }) => {
            failures::not_entered(target, error)
        }
        _ => Failure::new(Code::ConnectionLost, format!("{target}: the terminal closed before anything was run")),
    }
}
