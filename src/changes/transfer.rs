//! Moving a file's bytes between this machine and a host: by SFTP, on this machine's own disk, or through the terminal.

use std::io::{self, Write};
use std::pin::pin;

use castellan_actors::{Code, Failure, Place};
use castellan_policy::files::{Content, Data, FileWrite, Stages, Staging, read_piece};
use castellan_policy::{OwnLine, Target};
use castellan_system::blocking;
use castellan_transport::{Sftp, SftpError};
use futures::future::OptionFuture;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::bastion_folder::Finder;
use super::local_files::Hashing;
use super::shell::{Halt, HostShell, changed};
use super::step::Source;

/// In base64, this fits one command.
const TYPED_PIECE_BYTES: usize = 45_000;
const PRINTED_PIECE_BYTES: u64 = 2 << 20;
/// Of the pieces that arrive, so many are hashed and stored together.
const PIECES_AT_ONCE: usize = 16;
/// From here on, a file goes over two SFTP channels. KoKo would log each as a transfer, so only on direct routes.
const LARGE_BYTES: u64 = 8 << 20;

pub struct Transfer<'a> {
    pub shell: &'a HostShell,
    pub place: &'a Place,
}

/// A way to the host's files that bypasses its terminal.
enum Channel {
    Sftp(Sftp),
    ThisMachine,
}

/// A transfer folder that is there, and the path by which the channel reaches its file.
struct Staged(Staging, String);

impl Transfer<'_> {
    /// Where a transfer folder may be, in the order in which they are tried.
    pub fn staging_roots(&self) -> Vec<String> {
        match (self.place.is_direct(), &self.shell.caller.server.config().files.sftp_root) {
            (true, _) => vec!["/var/tmp".to_owned()],
            (false, Some(root)) => vec![root.clone()],
            (false, None) => vec!["/tmp".to_owned(), format!("~{}", self.place.host.account)],
        }
    }

    /// Leaves `source` in the sealed draft of `write`.
    pub async fn upload(&self, write: &FileWrite, source: &Source) -> Result<(), Halt> {
        let _turn = self.shell.caller.changes().transfers.acquire().await;
        let (shell, path) = (self.shell, &write.path);
        let draft = |data: Data<'_>, begins, seals| shell.own(write.write_draft(data, Stages { begins, seals }), path);
        if !self.place.is_direct() {
            let (channel, Staged(staging, staged)) = self.stage_on_bastion(&write.tag, path).await?;
            if let Err(failure) = self.send(&channel, &staged, true, source).await {
                let _ = shell.own(staging.clear(), path).await;
                return Err(failure.into());
            }
            return draft(Data::Staged(&staging), true, true).await.map(drop);
        }
        let (begun, channel) = tokio::join!(
            draft(Data::None, true, false),
            self.channel_for(write.to.content().map_or(0, |content| content.size))
        );
        begun?;
        match channel? {
            Some(channel) if self.is_own_user() => {
                match self.send(&channel, &write.unsealed_draft(), false, source).await {
                    // SFTP is confined to some folder, or may only read.
                    Err(failure) if failure.code == Code::TransferRefused => {}
                    sent => return draft(Data::None, false, sent.map(|()| true)?).await.map(drop),
                }
            }
            Some(channel) => {
                let Staged(staging, staged) = self.stage_directly(&write.tag, path).await?;
                let Err(failure) = self.send(&channel, &staged, true, source).await else {
                    return draft(Data::Staged(&staging), false, true).await.map(drop);
                };
                shell.own(staging.clear(), path).await?;
                if failure.code != Code::TransferRefused {
                    return Err(failure.into());
                }
            }
            None => {}
        }
        let mut pieces = read(source.clone());
        while let Some(piece) = pieces.try_next().await.map_err(|error| failure(error.into(), "upload"))? {
            for part in piece.chunks(TYPED_PIECE_BYTES) {
                draft(Data::Encoded(part), false, false).await?;
            }
        }
        draft(Data::None, false, true).await.map(drop)
    }

    /// Sends the bastion an empty file, since nothing else tells whether it takes uploads.
    pub async fn try_upload(&self, tag: &str) -> Result<(), Failure> {
        let (channel, Staged(staging, staged)) = self.stage_on_bastion(tag, "empty").await?;
        let sent = self.send(&channel, &staged, true, &Source::Nothing).await;
        self.shell.for_cleaning_up().own(staging.clear(), staging.root()).await?;
        sent
    }

    /// Gives `sink` back once it has all of `content`, which the file at `path` starts with.
    pub async fn download<W: Write + Send + 'static>(
        &self,
        path: &str,
        content: Content,
        tag: &str,
        sink: W,
    ) -> Result<W, Failure> {
        let _turn = self.shell.caller.changes().transfers.acquire().await;
        let (channel, staged) = match (self.place.is_direct(), self.is_own_user()) {
            (false, _) => {
                self.stage_on_bastion(tag, path).await.map(|(channel, staged)| (Some(channel), Some(staged)))?
            }
            (true, true) => (self.channel_for(content.size).await?, None),
            (true, false) => match self.channel_for(content.size).await? {
                Some(channel) => (Some(channel), Some(self.stage_directly(tag, path).await?)),
                None => (None, None),
            },
        };
        let receiving = async {
            if let Some(Staged(staging, _)) = &staged {
                let filled = self.shell.own(staging.fill(path, content.size), staging.root()).await;
                filled?;
            }
            let reached = staged.as_ref().map_or(path, |Staged(_, staged)| staged);
            let pieces = match &channel {
                Some(Channel::ThisMachine) => {
                    read(Source::Local(reached.into())).map_err(|error| failure(error.into(), "download")).boxed()
                }
                Some(Channel::Sftp(sftp)) => match self
                    .shell
                    .caller
                    .call
                    .bounded(async { Ok(sftp.download(reached, content.size).await) })
                    .await?
                {
                    Ok(pieces) => pieces.map_err(|error| failure(error, "download")).boxed(),
                    Err(SftpError::Denied | SftpError::NotFound) if self.place.is_direct() => {
                        self.printed(path, content.size)
                    }
                    Err(error) => return Err(self.explain(failure(error, "download"))),
                },
                None => self.printed(path, content.size),
            };
            match self.shell.caller.call.bounded(store(pieces, content.size, sink)).await? {
                (sink, arrived) if arrived == content => Ok(sink),
                _ => Err(changed(path)),
            }
        };
        let received = receiving.await;
        if let Some(Staged(staging, _)) = &staged {
            let _ = self.shell.for_cleaning_up().own(staging.clear(), path).await;
        }
        received
    }

    fn printed<'a>(&'a self, path: &'a str, size: u64) -> BoxStream<'a, Result<Vec<u8>, Failure>> {
        let print = move |offset: u64| async move {
            let line = OwnLine::read_piece(path, offset, PRINTED_PIECE_BYTES.min(size - offset));
            let printed = self.shell.own(line, path).await?;
            read_piece(&printed.output)
                .map_err(|why| Failure::new(Code::FileUnusable, format!("{path} cannot be read: {why}")))
        };
        stream::iter((0..size).step_by(PRINTED_PIECE_BYTES as usize)).then(print).boxed()
    }

    fn is_own_user(&self) -> bool {
        self.place.host.user == self.place.host.account
    }

    async fn channel(&self) -> Result<Option<Channel>, Failure> {
        let (caller, Some(mandate)) = (&self.shell.caller, &self.shell.mandate) else { return Ok(None) };
        match Target::parse(&self.place.target) {
            Target::Local => Ok(Some(Channel::ThisMachine)),
            _ => Ok(caller.conversation.open_sftp(&caller.call, mandate, self.place).await?.map(Channel::Sftp)),
        }
    }

    async fn channel_for(&self, size: u64) -> Result<Option<Channel>, Failure> {
        let second = OptionFuture::from((size >= LARGE_BYTES).then(|| self.channel()));
        match tokio::join!(self.channel(), second) {
            (Ok(Some(Channel::Sftp(one))), Some(Ok(Some(Channel::Sftp(two))))) => {
                Ok(Some(Channel::Sftp(one.with(two))))
            }
            (Ok(None), Some(second)) => second,
            (first, _) => first,
        }
    }

    async fn make_folder(&self, root: &str, tag: &str, path: &str) -> Result<Staging, Failure> {
        let staging = Staging::new(root, tag, rand::random(), path, !self.is_own_user());
        self.shell.own(staging.open(), root).await?;
        Ok(staging)
    }

    async fn stage_directly(&self, tag: &str, path: &str) -> Result<Staged, Failure> {
        let staging = self.make_folder(&self.staging_roots().concat(), tag, path).await?;
        let staged = format!("{}/{}/{}", staging.root(), staging.folder(), staging.name());
        Ok(Staged(staging, staged))
    }

    async fn stage_on_bastion(&self, tag: &str, path: &str) -> Result<(Channel, Staged), Failure> {
        let (caller, roots) = (&self.shell.caller, self.staging_roots());
        let known = &caller.changes().bastion_folders;
        let lost = |error| failure(error, "transfer");
        let looking = async {
            let Some(Channel::Sftp(sftp)) = self.channel().await? else { return Ok(None) };
            let assets = caller
                .call
                .bounded(async { Finder::new(&sftp, self.place, known).assets(true).await.map_err(lost) })
                .await?;
            Ok::<_, Failure>(Some((sftp, assets)))
        };
        let (first, opened) = tokio::join!(self.make_folder(&roots[0], tag, path), looking);
        let (mut made, mut trouble) = (Some(first), None);
        for root in &roots {
            let staging = match made.take() {
                Some(first) => first,
                None if matches!(opened, Ok(Some(_))) => self.make_folder(root, tag, path).await,
                None => break,
            };
            let Ok(staging) = staging.map_err(|failure| trouble.get_or_insert(failure)) else { continue };
            if let Ok(Some((sftp, assets))) = &opened {
                let finder = Finder::new(sftp, self.place, known);
                let locating = async {
                    match finder.locate(assets, &staging).await? {
                        None => finder.locate(&finder.assets(false).await?, &staging).await,
                        found => Ok(found),
                    }
                };
                match caller.call.bounded(async { locating.await.map_err(lost) }).await {
                    Ok(Some(staged)) => return Ok((Channel::Sftp(sftp.clone()), Staged(staging, staged))),
                    Ok(None) => {}
                    Err(failure) => trouble = Some(failure),
                }
            }
            let _ = self.shell.for_cleaning_up().own(staging.clear(), path).await;
        }
        let why = match (opened?, trouble) {
            (_, Some(failure)) if failure.code != Code::WriteFailed => return Err(failure),
            (None, _) => "the bastion gives this login no SFTP channel".to_owned(),
            (Some(_), trouble) => format!(
                "the bastion's SFTP does not reach {} on {}: the asset lacks the sftp protocol, the account cannot use it, or \
                 `sftpRoot` must name the platform's SFTP root{}",
                roots.join(" or "),
                self.place.target,
                trouble.and_then(|failure| failure.detail).map(|said| format!(" ({said})")).unwrap_or_default()
            ),
        };
        Err(Failure::new(Code::TransferRefused, why).next("tell the user"))
    }

    async fn send(&self, channel: &Channel, path: &str, creates: bool, source: &Source) -> Result<(), Failure> {
        let sending = async {
            match channel {
                Channel::Sftp(sftp) => sftp.upload(path, creates, read(source.clone())).await,
                Channel::ThisMachine => {
                    let (path, source) = (path.to_owned(), source.clone());
                    Ok(blocking::run(move |cancelled| copy_here(&source, &path, creates, cancelled)).await?)
                }
            }
        };
        self.shell
            .caller
            .call
            .bounded(async { sending.await.map_err(|error| self.explain(failure(error, "upload"))) })
            .await
    }

    fn explain(&self, failure: Failure) -> Failure {
        match failure.code {
            Code::TransferRefused if !self.place.is_direct() => {
                let message =
                    format!("{}; the bastion's permissions for {} forbid it", failure.message, self.place.target);
                Failure { message, ..failure }.next("tell the user; do not send the bytes through a command instead")
            }
            _ => failure,
        }
    }
}

fn copy_here(source: &Source, path: &str, creates: bool, cancelled: &blocking::Cancelled) -> io::Result<()> {
    let mut file = std::fs::File::options().write(true).create_new(creates).open(path)?;
    #[cfg(unix)]
    if creates {
        file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644))?;
    }
    source.open()?.try_for_each(|piece| cancelled.check().and(file.write_all(&piece?)))
}

fn read(source: Source) -> BoxStream<'static, io::Result<Vec<u8>>> {
    let pieces = stream::once(blocking::run(move |_| source.open()))
        .map_ok(|pieces| stream::unfold(pieces, |mut pieces| blocking::run(move |_| Some((pieces.next()?, pieces)))));
    pieces.try_flatten().boxed()
}

/// Writes the first `size` bytes to `sink`, and says what they were.
async fn store<W: Write + Send + 'static>(
    pieces: BoxStream<'_, Result<Vec<u8>, Failure>>,
    size: u64,
    sink: W,
) -> Result<(W, Content), Failure> {
    let (mut batches, mut stored, mut left) =
        (pin!(pieces.ready_chunks(PIECES_AT_ONCE)), (sink, Hashing::default()), size);
    while let Some(batch) = batches.next().await {
        let mut bytes = batch.into_iter().collect::<Result<Vec<_>, _>>()?.concat();
        bytes.truncate(usize::try_from(left).unwrap_or(usize::MAX));
        left -= bytes.len() as u64;
        let storing = blocking::run(move |_| {
            stored.1.add(&bytes);
            stored.0.write_all(&bytes).map(|()| stored)
        });
        stored = storing.await.map_err(|error| failure(error.into(), "download"))?;
    }
    Ok((stored.0, stored.1.content()))
}

fn failure(error: SftpError, doing: &str) -> Failure {
    let (code, place) = match error {
        SftpError::Denied | SftpError::NotFound => (Code::TransferRefused, ""),
        SftpError::Lost => (Code::ConnectionLost, ""),
        SftpError::Failed(_) => (Code::WriteFailed, " on the host, whose disk may be full"),
        SftpError::Local(_) => (Code::WriteFailed, " on this machine"),
    };
    Failure::new(code, format!("the {doing} failed{place}: {error}"))
}
