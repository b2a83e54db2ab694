//! Planning the change that takes another back.

use castellan_actors::{Code, Failure, Place, Visit};
use castellan_policy::Risk;
use castellan_policy::change::ProposedStep;
use castellan_policy::wildcard::Syntax;
use castellan_system::blocking;
use futures::{StreamExt, stream};

use super::plan::{HOSTS_AT_ONCE, Plan, Planned, PlannedHost, Settings, Shared, enter};
use super::record::{Action, Entry, HostRecord, Outcome, Progress, StepState, identity};
use super::shell::HostShell;
use super::step::PlannedStep;
use super::summary::Summary;
use super::take_back::{Standing, TakeBack};
use super::transfer::Transfer;
use super::{Caller, Journal, timer};
use crate::store::changes::new_change_id;

/// The check was written for the change, and may never pass without it.
const MAX_CHECK_SECONDS: u64 = 5;

/// `names` choose among the change's hosts, as it named them. Without any, all are taken back.
pub async fn plan(caller: &Caller, id: &str, names: &[String], is_dry: bool) -> Result<Plan, Failure> {
    let original = Journal::open(caller.changes(), id).await?;
    let record = &original.record;
    let chosen = choose(&record.hosts, names, id)?;
    caller.call.note_hosts(chosen.iter().map(|(_, host)| host.target.as_str()));
    let may_tidy = !is_dry && caller.conversation.settings().gate.rule(Risk::Modify).is_ok();
    let (new_id, shared) = (new_change_id(), Shared::default());

    let planning = Vec::from_iter(chosen.iter().map(|&(number, _)| {
        let planned = plan_host(caller, (&original, number), &shared, may_tidy);
        async move { planned.await.unwrap_or_else(Planned::Refused) }
    }));
    let planned: Vec<Planned> = stream::iter(planning).buffered(HOSTS_AT_ONCE).collect().await;
    let hosts = chosen.iter().map(|(_, host)| host.name.clone()).zip(planned).collect();
    let check_seconds = record.settings.check_seconds.min(MAX_CHECK_SECONDS);
    let settings = Settings { check_seconds, rolls_back: false, revert_after: None, ..record.settings.clone() };
    Ok(Plan { id: new_id, settings, hosts, original: Some(original) }.with_diffs_in_limit())
}

async fn plan_host(
    caller: &Caller,
    (journal, number): (&Journal, usize),
    shared: &Shared,
    may_tidy: bool,
) -> Result<Planned, Failure> {
    let host = &journal.record.hosts[number];
    if !has_work(host, &journal.progress(number)) {
        return Ok(Planned::NothingToDo);
    }
    let has_commands = host.steps.iter().any(|step| matches!(step.action, Action::Run { undo: Some(_), .. }));
    let visit = Visit { cwd: has_commands.then(|| host.cwd.clone()), ..host.visit() };
    let Some(place) = enter(caller, &journal.record.id, vec![visit]).await.pop().transpose()? else {
        return Ok(Planned::NothingToDo);
    };
    if identity(&place) != host.identity {
        let message =
            format!("{} is now {}, but the change was made as {}", host.name, identity(&place), host.identity);
        return Err(Failure::new(Code::TargetVerificationFailed, message));
    }
    let shell = HostShell::new(caller, host.visit());
    let take_back = TakeBack { transfer: Transfer { shell: &shell, place: &place }, journal, number, host };
    let mut planned = steps_back(&take_back, &place, shared, may_tidy).await?;
    planned.record.undoes = Some(number);
    Ok(Planned::Ready(Box::new(planned)))
}

/// A host that needs nothing is not even entered, so it need not be reachable.
fn has_work(host: &HostRecord, progress: &Progress) -> bool {
    let firsts = host.first_steps();
    let is_left = host.steps.iter().zip(&progress.steps).enumerate().any(|(index, (step, progress))| {
        let has_undo = match &step.action {
            Action::Run { .. } => true,
            Action::File(_) => firsts.iter().any(|(first, _)| *first == index),
        };
        let has_draft = matches!(step.action, Action::File(_))
            && matches!(progress.state, StepState::Started | StepState::Abandoned);
        has_draft || (has_undo && progress.state.may_have_acted() && progress.undo != StepState::Done)
    });
    progress.has_timer || (is_left && progress.outcome != Some(Outcome::RolledBack))
}

fn choose<'a>(hosts: &'a [HostRecord], names: &[String], id: &str) -> Result<Vec<(usize, &'a HostRecord)>, Failure> {
    let is_named =
        |name: &str, host: &HostRecord| [&host.name, &host.target].iter().any(|own| Syntax::OpenSsh.matches(name, own));
    if let Some(stray) =
        names.iter().find(|name| !hosts.iter().any(|host| is_named(name.trim_start_matches('!'), host)))
    {
        let known = Vec::from_iter(hosts.iter().map(|host| host.name.as_str())).join(", ");
        return Err(
            Failure::new(Code::AssetNotFound, format!("{stray} is none of the hosts that {id} changed")).detail(known)
        );
    }
    let (excluded, included): (Vec<_>, Vec<_>) = names.iter().partition(|name| name.starts_with('!'));
    let is_chosen = |host: &HostRecord| {
        (included.is_empty() || included.iter().any(|name| is_named(name, host)))
            && !excluded.iter().any(|name| is_named(&name[1..], host))
    };
    Ok(hosts.iter().enumerate().filter(|(_, host)| is_chosen(host)).collect())
}

/// The files first, and then the `undo` commands.
async fn steps_back(
    take_back: &TakeBack<'_>,
    place: &Place,
    shared: &Shared,
    may_tidy: bool,
) -> Result<PlannedHost, Failure> {
    let TakeBack { transfer, journal, number, host } = take_back;
    if journal.progress(*number).has_timer {
        timer::look_back(transfer, journal, *number, may_tidy).await?;
    }
    if may_tidy {
        take_back.settle().await?;
    }
    let (mut steps, mut notes) = (Vec::new(), Vec::new());
    for (step, first) in take_back.files() {
        steps.push(take_back.restoring(step, first, shared).await?);
    }
    let gate = &transfer.shell.caller.conversation.settings().gate;
    for Standing { step, command, undo, seconds, progress } in take_back.commands() {
        let doubt = match (progress.state, progress.undo) {
            (_, StepState::Failed) => Some("this `undo` has failed once already".to_owned()),
            (StepState::Started, _) => Some(format!("step {}, which this undoes, may never have run", step + 1)),
            _ => None,
        };
        match undo {
            None if gate.judge(command).verdict().risk <= Risk::PrivilegedRead => {}
            None => notes.push(format!("step {} has no `undo`, so what it did stays", step + 1)),
            Some(_) if progress.undo == StepState::Started => {
                notes.push(format!(
                    "the `undo` of step {} may have run, so it is not run again; check its effect",
                    step + 1
                ));
            }
            Some(undo) => {
                let mut planned = PlannedStep::command(undo, Some(command), seconds);
                planned.record.undoes = Some(step);
                if let ProposedStep::Run { note, .. } = &mut planned.shown {
                    *note = doubt;
                }
                steps.push(planned);
            }
        }
    }
    Ok(PlannedHost { notes, ..PlannedHost::new(&host.name, &host.visit(), place.clone(), steps) })
}

/// Notes the hosts that needed nothing. Once none needs anything, neither the change nor an earlier try at undoing it
/// counts as unfinished.
pub(super) async fn conclude(caller: &Caller, original: &Journal, plan: &Plan) {
    for host in plan.ready().filter(|host| host.record.changes_nothing()).filter_map(|host| host.record.undoes) {
        let progress = original.progress(host);
        let was_written =
            original.record.hosts[host].files().any(|(step, _)| progress.steps[step].state.may_have_acted());
        let was_undone = was_written || progress.steps.iter().any(|step| step.undo.may_have_acted());
        let outcome = match (was_undone, progress.is_touched()) {
            (true, _) => Outcome::RolledBack,
            (false, true) => progress.outcome.unwrap_or(Outcome::Unknown),
            (false, false) => Outcome::Untouched,
        };
        original.note(Entry::Outcome { host, outcome, code: None }).await;
    }
    let has_nothing_left =
        |number| plan.ready().any(|host| host.record.undoes == Some(number) && host.record.changes_nothing());
    let mut hosts = original.record.hosts.iter().enumerate();
    if hosts.all(|(number, host)| has_nothing_left(number) || !has_work(host, &original.progress(number))) {
        let (store, id) = (caller.changes().store.clone(), original.record.id.clone());
        blocking::run(move |_| {
            let undoes_it =
                |other: &String| Summary::read(&store, other).is_ok_and(|other| other.undoes.as_ref() == Some(&id));
            store.unfinished().into_iter().filter(undoes_it).chain([id.clone()]).for_each(|id| store.finish(&id));
        })
        .await;
    }
}
