//! Resolves each task's choice of shell when its plan arrives. From then on the task is bound to that host.

use super::messages::NamedShell;
use super::state::State;
use crate::failure::{Code, Failure};
use crate::ids::new_id;
use crate::job::{Access, PreparedStep};
use crate::place::{AccountChoice, Destination, Place};
use crate::plan::{NamedShellOptions, ShellChoice, StartIn};
use crate::pty_owner::Readiness;
use crate::shell::{Goal, Shell, ShellRole};

const MAX_NAMED_SHELLS: usize = 64;

impl State {
    /// Also gives the named or kept shell that the task uses, if any.
    pub(super) async fn bind(
        &mut self,
        choice: &ShellChoice,
        steps: &mut [PreparedStep],
    ) -> Result<(Access, Option<Shell>), Failure> {
        let main = self.conversation.0.main_shell.clone();
        let current = main.place();
        let access = match choice {
            ShellChoice::None => Access::None,
            ShellChoice::Main => Access::Shared(Goal::Stay),
            ShellChoice::Current { expected } => {
                let target = current.as_ref().map(|place| place.target.as_str()).or(expected.as_deref());
                steps.iter_mut().for_each(|step| step.set_shell(target, None));
                let place = self.check_current(current, expected.as_deref())?;
                Access::Shared(Goal::StayOn(place.target, Box::new(place.host)))
            }
            ShellChoice::SwitchTo(destination @ Destination { target, account_index }) => {
                self.update(|status| status.sharing.note_asked_for(destination));
                if account_index.is_none() {
                    self.status().sharing.check_account_is_unambiguous(target, current.as_ref())?;
                }
                Access::Shared(Goal::MoveTo(target.clone(), (*account_index).into()))
            }
            ShellChoice::EnterFromMenu(destination) => {
                self.update(|status| status.sharing.note_asked_for(destination));
                Access::Shared(Goal::EnterFromMenu(destination.target.clone(), destination.account_index.into()))
            }
            ShellChoice::AtMenu => {
                let status = main.status();
                // The Shell may not have read the request of a plan that arrived just before.
                let is_asked_for = self.status().running.iter().any(|plan| plan.waits_for(&main));
                let is_free = !status.is_in_use
                    && !is_asked_for
                    && matches!(status.readiness(), Readiness::Menu | Readiness::Closed);
                if is_free { Access::Shared(Goal::Stay) } else { Access::Own(None) }
            }
            ShellChoice::Own(destination, start_in) => {
                let (target, account) = (destination.target.clone(), self.account_for(destination, current.as_ref()));
                let like = current.filter(|_| *start_in == StartIn::ConversationDirectory).map(Box::new);
                Access::Own(Some(Goal::Open { target, account, like }))
            }
            ShellChoice::Kept(visit) => return self.bind_kept(visit, steps).await,
            ShellChoice::BesideKept(visit) => self.beside_kept(visit, false),
            ShellChoice::NewLogin(visit) => Access::Own(Some(Goal::LogInAnew(Box::new(visit.clone())))),
            ShellChoice::Named(id) => {
                let named = self.conversation.named_shell(id)?;
                steps.iter_mut().for_each(|step| step.set_shell(Some(&named.options.destination.target), Some(id)));
                return Ok((Access::Shared(Goal::Stay), Some(named.shell)));
            }
            ShellChoice::NewNamed(options) => {
                let (shell, Destination { target, account_index }) =
                    (self.add_named(options).await?, &options.destination);
                steps.iter_mut().for_each(|step| step.set_shell(Some(target), Some(&shell.name)));
                return Ok((Access::Shared(Goal::MoveTo(target.clone(), (*account_index).into())), Some(shell)));
            }
        };
        Ok((access, None))
    }

    fn check_current(&self, current: Option<Place>, expected: Option<&str>) -> Result<Place, Failure> {
        let Some(place) = current else {
            expected.map_or(Ok(()), |expected| self.conversation.settings().check_target(expected))?;
            return Err(self.conversation.connector().no_current_target());
        };
        let sharing = &self.status().sharing;
        match expected {
            None => sharing.check_host_is_unambiguous(&place)?,
            Some(expected) if !place.answers_to(expected) => {
                let message = format!("the current target is {}, not {expected}; nothing was sent", place.target);
                return Err(
                    Failure::new(Code::TargetVerificationFailed, message).next("use jumpserver_run to switch hosts")
                );
            }
            Some(_) => {}
        }
        sharing.check_account_is_unambiguous(&place.target, Some(&place))?;
        Ok(place)
    }

    /// With no index given, work on the current target uses the account that was chosen for it.
    fn account_for(
        &self,
        Destination { target, account_index }: &Destination,
        current: Option<&Place>,
    ) -> AccountChoice {
        let chosen = current.filter(|place| place.was_entered_as(target)).and_then(|place| place.account.clone());
        match (account_index, chosen) {
            (None, Some(account)) if self.status().sharing.check_account_is_unambiguous(target, current).is_ok() => {
                AccountChoice::Same(account)
            }
            _ => (*account_index).into(),
        }
    }

    /// A shell that was left with the bastion's reviewer is taken up again.
    async fn add_named(&mut self, options: &NamedShellOptions) -> Result<Shell, Failure> {
        let resumed = self.update(|status| {
            let is_same =
                |named: &&mut NamedShell| named.is_in_review && named.options.destination == options.destination;
            let named = status.named_shells.iter_mut().find(is_same)?;
            *named = NamedShell { options: options.clone(), shell: named.shell.clone(), is_in_review: false };
            Some(named.shell.clone())
        });
        if let Some(shell) = resumed {
            return Ok(shell);
        }
        if self.status().named_shells.len() >= MAX_NAMED_SHELLS {
            let message = format!("{MAX_NAMED_SHELLS} sessions are open already");
            return Err(Failure::new(Code::SessionBusy, message).next("end one with session_destroy"));
        }
        let id = std::iter::repeat_with(|| new_id("sess")).find(|id| self.conversation.named_shell(id).is_err());
        let shell = Shell::new(&id.unwrap_or_default());
        shell.start(&self.conversation.0.shells, ShellRole::Named, self.myself.get_cell()).await?;
        let named = NamedShell { options: options.clone(), shell: shell.clone(), is_in_review: false };
        self.update(|status| status.named_shells.push(named));
        Ok(shell)
    }
}
