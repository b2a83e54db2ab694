//! The shells that a conversation keeps, one for each host, account and user.

use super::state::State;
use crate::failure::{Code, Failure};
use crate::job::{Access, PreparedStep};
use crate::place::{KeptFor, Visit};
use crate::pty_owner::Readiness;
use crate::shell::{Goal, Shell, ShellRole};

/// Past this, the one that has been closed longest is forgotten, with its directory.
const MAX_KEPT_SHELLS: usize = 4096;

impl State {
    /// While a job has the kept shell, work that cannot depend much on its variables gets a shell beside it.
    pub(super) async fn bind_kept(
        &mut self,
        visit: &Visit,
        steps: &[PreparedStep],
    ) -> Result<(Access, Option<Shell>), Failure> {
        let shell = self.kept_shell(visit).await?;
        let Some(job) = shell.status().held_by_job() else {
            let goal = Goal::Visit { visit: Box::new(visit.clone()), start_in: None, stands_in: false };
            return Ok((Access::Own(Some(goal)), Some(shell.clone())));
        };
        if steps.iter().all(|step| step.run.may_use_any_shell()) {
            return Ok((self.beside_kept(visit, true), None));
        }
        let message = format!("job {job} is using the shell on {}; nothing was sent", visit.target);
        let next = "wait for it with job_read, end it with job_stop, or use `background`, which has a shell of its own";
        Err(Failure::new(Code::SessionBusy, message).next(next).fact("busyJobId", job))
    }

    pub(super) fn beside_kept(&self, visit: &Visit, stands_in: bool) -> Access {
        let start_in = self.status().kept_shells.get(&KeptFor::of(visit)).and_then(Shell::own_directory);
        Access::Own(Some(Goal::Visit { visit: Box::new(visit.clone()), start_in, stands_in }))
    }

    pub(super) fn kept_shells(&self) -> Vec<Shell> {
        self.status().kept_shells.values().cloned().collect()
    }

    async fn kept_shell(&mut self, visit: &Visit) -> Result<Shell, Failure> {
        let key = KeptFor::of(visit);
        if let Some(shell) = self.status().kept_shells.get(&key) {
            return Ok(shell.clone());
        }
        let forgotten = self.update(|status| {
            let closed = status.kept_shells.iter().filter(|(_, shell)| shell.status().readiness() == Readiness::Closed);
            let is_full = status.kept_shells.len() >= MAX_KEPT_SHELLS;
            let oldest = is_full.then(|| closed.max_by_key(|(_, shell)| shell.status().idle_for()))??.0.clone();
            status.kept_shells.remove(&oldest)
        });
        if let Some(shell) = forgotten {
            tokio::spawn(shell.end());
        }
        let shell = Shell::new(&self.conversation.settings().redact(&key.name()));
        shell.start(&self.conversation.0.shells, ShellRole::Kept, self.myself.get_cell()).await?;
        self.update(|status| status.kept_shells.insert(key, shell.clone()));
        Ok(shell)
    }
}
