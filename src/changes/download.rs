//! Copying a file from hosts to this machine. It changes no host, and never replaces a file here.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use castellan_actors::{Code, Failure, Place, Visit, new_id};
use castellan_policy::change::{FileAction, Proposal, ProposedFile, ProposedHost, ProposedStep, Purpose};
use castellan_policy::files::{Content, Look, State};
use castellan_system::blocking;
use castellan_system::draft::Draft;
use futures::{StreamExt, stream};

use super::plan::{HOSTS_AT_ONCE, enter};
use super::report::{HostReport, Report, heading};
use super::shell::HostShell;
use super::step::state_of;
use super::transfer::Transfer;
use super::{Caller, Outcome, local_files};

struct Download {
    shell: HostShell,
    place: Place,
    content: Content,
    to: PathBuf,
    shown: ProposedFile,
}

/// With several hosts, each one's file goes to `local/HOST/NAME`.
pub async fn download(caller: &Caller, hosts: Vec<(String, Visit)>, path: &str, local: &str) -> Report {
    let id = format!("{}{:06x}", new_id("get"), rand::random::<u32>() >> 8);
    let places = enter(caller, &id, hosts.iter().map(|(_, visit)| visit.clone()).collect()).await;
    let planning = Vec::from_iter(hosts.iter().zip(places).map(|((name, visit), place)| {
        let folder =
            (hosts.len() > 1).then(|| name.replace(|c: char| !c.is_alphanumeric() && !"._-@".contains(c), "_"));
        async move { Download::plan(HostShell::new(caller, visit.clone()), place?, path, (local, folder)).await }
    }));
    let planned: Vec<Result<Download, Failure>> = stream::iter(planning).buffered(HOSTS_AT_ONCE).collect().await;
    let untouched =
        hosts.iter().zip(&planned).map(|((name, _), one)| HostReport::untouched(name, one.as_ref().err().cloned()));
    let mut report = Report { hosts: untouched.collect(), ..Report::default() };
    let Ok(downloads) = planned.into_iter().collect::<Result<Vec<_>, _>>() else { return report };

    let proposed = downloads.iter().map(|one| ProposedHost {
        host: one.place.host.clone(),
        cwd: one.place.cwd.clone(),
        steps: vec![ProposedStep::File(Box::new(one.shown.clone()))],
    });
    let (hosts, waves) = (proposed.collect(), vec![downloads.len()]);
    let proposal =
        Proposal { purpose: Purpose::Download, hosts, waves, check: None, rolls_back: false, revert_after: None };
    let judged = caller.conversation.settings().gate().judge_proposal(proposal);
    let mandate = match caller.conversation.propose(&caller.call, &id, &judged, String::new()).await {
        Ok(mandate) => mandate,
        Err(failure) => return Report { failure: Some(failure), ..report },
    };
    let fetching = Vec::from_iter(downloads.iter().enumerate().map(|(index, one)| {
        one.fetch(HostShell { mandate: Some(mandate.clone()), ..one.shell.clone() }, format!("{id}-{index}"))
    }));
    let fetched: Vec<_> = stream::iter(fetching).buffered(HOSTS_AT_ONCE).collect().await;
    for ((host, download), result) in report.hosts.iter_mut().zip(&downloads).zip(fetched) {
        match result {
            Ok(()) => (host.outcome, host.diff) = (Outcome::Applied, heading(&download.shown).into()),
            Err(failure) => host.remarks.failure = Some(failure),
        }
    }
    let failure = report.hosts.iter().find_map(|host| host.remarks.failure.as_ref());
    caller.conversation.record_change(&caller.call, &judged, &mandate, Vec::new(), failure).await;
    report
}

impl Download {
    async fn plan(
        shell: HostShell,
        place: Place,
        path: &str,
        (local, folder): (&str, Option<String>),
    ) -> Result<Self, Failure> {
        let (found, _) = shell.inspect(path, Look::ToChange(0)).await?;
        let missing = || Failure::new(Code::FileNotFound, format!("{} does not exist", found.path));
        let content = state_of(&found)?.content().ok_or_else(missing)?;
        let (server, local) = (shell.caller.server.clone(), local.to_owned());
        // The caller's name for the file, since a host could make a link lead to any name.
        let name = path.rsplit('/').next().unwrap_or_default().to_owned();
        let to = blocking::run(move |_| {
            let is_folder = folder.is_some()
                || local.ends_with(std::path::is_separator)
                || local_files::resolve(server.config(), &local)?.is_dir();
            let whole =
                Path::new(&local).iter().chain(folder.iter().chain(is_folder.then_some(&name)).map(AsRef::as_ref));
            let to = local_files::resolve(server.config(), &PathBuf::from_iter(whole).to_string_lossy())?;
            if to.symlink_metadata().is_ok() { Err(exists(&to)) } else { Ok(to) }
        })
        .await?;
        let shown = ProposedFile {
            action: FileAction::Download,
            link: (found.path != path && path.starts_with('/')).then(|| path.to_owned()),
            path: found.path,
            details: vec![format!("{} bytes", content.size), format!("to {} on this machine", to.display())],
            diff: None,
            validate: None,
            states: [State::File(content), State::File(content)],
        };
        Ok(Self { shell, place, content, to, shown })
    }

    async fn fetch(&self, shell: HostShell, tag: String) -> Result<(), Failure> {
        let unusable = |error: io::Error| match error.kind() {
            io::ErrorKind::AlreadyExists => exists(&self.to),
            _ => local_files::unusable(&self.to.to_string_lossy(), &error),
        };
        let to = self.to.clone();
        let draft = blocking::run(move |_| Draft::new(&to, "")).await.map_err(unusable)?;
        let transfer = Transfer { shell: &shell, place: &self.place };
        let Sink(draft) = transfer.download(&self.shown.path, self.content, &tag, Sink(draft)).await?;
        blocking::run(move |_| draft.create()).await.map_err(unusable)
    }
}

struct Sink(Draft);

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        <&File>::write(&mut self.0.file(), bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn exists(path: &Path) -> Failure {
    Failure::new(
        Code::FileUnusable,
        format!("{} exists on this machine, and a download replaces nothing", path.display()),
    )
    .next("give another `localPath`")
}
