//! Getting a kept shell, or one that works beside it, to the host, user and directory of a [`Visit`].

use castellan_terminal::shell::End;

use super::failures;
use super::navigator::Navigator;
use crate::failure::{Code, Failure};
use crate::place::{AccountChoice, Place, Visit};

impl Navigator {
    /// `start_in` is the kept shell's own directory, for a shell that works beside it.
    pub async fn visit(&mut self, visit: Visit, start_in: Option<String>) -> Result<Place, Failure> {
        let Visit { target, account, run_as, cwd } = visit;
        // A directory that was for one command only need not be restored with a lost shell.
        if let Some(place) = self.shell.place().filter(|_| !self.is_ready()) {
            let own = self.shell.own_directory();
            self.set_place(Some(Place { cwd: own.unwrap_or_else(|| place.cwd.clone()), ..place }));
            self.set_detour(None);
        }
        let choice = account.clone().map_or(AccountChoice::None, AccountChoice::Named);
        let mut place = self.go_to(&target, choice, run_as.as_deref()).await?;
        if let Some(name) = account.filter(|name| place.account.is_none() && place.host.account != *name) {
            self.forget_place();
            self.close_channel().await;
            let message = format!("{target} has no account {name}: its only one is {}", place.host.account);
            return Err(Failure::new(Code::AccountSelectionRequired, message).next("leave `account` out"));
        }
        let own = start_in.or_else(|| self.shell.own_directory()).unwrap_or_else(|| place.cwd.clone());
        let wanted = match cwd {
            Some(cwd) if cwd.starts_with(['/', '~']) => cwd,
            Some(relative) => format!("{own}/{relative}"),
            None => own.clone(),
        };
        if wanted != place.cwd {
            // Set first, since the wait for the shell may be given up after it has moved.
            self.set_detour(Some(own.clone()));
            self.is_verified = false;
            let outcome = self.return_to(&wanted).await;
            self.is_verified = outcome.as_ref().is_none_or(|outcome| outcome.shell_kept);
            place.cwd = match outcome {
                Some(outcome) if outcome.end == End::Exited(0) && outcome.shell_kept => outcome.cwd,
                Some(outcome) if !outcome.shell_kept => return Err(failures::link_lost()),
                _ => {
                    // Its own directory is gone, so it stays where it is from now on.
                    self.set_detour(Some(own).filter(|own| *own != wanted));
                    return Err(failures::no_directory(&target, &wanted));
                }
            };
            self.set_place(Some(place.clone()));
        }
        self.set_detour(Some(own).filter(|own| *own != place.cwd));
        Ok(place)
    }

    fn set_detour(&mut self, own_directory: Option<String>) {
        self.shell.status.send_modify(|status| status.returns_to = own_directory);
    }
}
