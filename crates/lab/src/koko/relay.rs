//! Moves bytes between a channel and a shell. Neither direction waits for the other, so Ctrl+C gets through a flood,
//! and the PTY is read only as fast as the client takes its output.

use std::future::pending;
use std::pin::pin;

use bytes::{Buf, Bytes};
use tokio::time::{Instant, sleep_until};

use super::filter::Filter;
use super::parser::PIECE;
use super::terminal::{Ended, Input, Terminal};
use crate::host::{Pty, Shell};

/// Pieces that may wait in either direction before the client's input is left unread.
const BACKLOG: usize = 4096;

/// Returns when the session is over and the menu takes the channel back.
pub(super) async fn run(
    terminal: &mut Terminal,
    shell: &mut Shell,
    mut filter: Filter,
    mut loses_resize: bool,
) -> Result<(), Ended> {
    let (output, closed) = (terminal.output.clone(), terminal.closed.clone());
    let (pty, exited) = shell.watch();
    let (mut exited, mut closed) = (pin!(exited), pin!(closed.cancelled()));
    loop {
        let has_room = filter.to_asset.len().max(filter.to_client.len()) < BACKLOG;
        let (next_for_asset, alarm) = (filter.to_asset.front().cloned(), filter.alarm());
        let is_sending = !filter.to_client.is_empty();
        tokio::select! {
            biased;
            () = &mut closed => return Err(Ended::Closed),
            written = deliver(pty, next_for_asset) => {
                if let Some((_, bytes)) = filter.to_asset.front_mut() {
                    bytes.advance(written);
                }
                filter.to_asset.pop_front_if(|(_, bytes)| bytes.is_empty());
            }
            input = terminal.read(PIECE), if has_room && filter.wants_keys() => match input? {
                Input::Keys(keys) => filter.on_keys(keys),
                Input::Resized if std::mem::take(&mut loses_resize) => {}
                Input::Resized => pty.resize(terminal.size),
                Input::CutOff(reason) => break filter.on_cut_off(reason),
            },
            approved = filter.verdict() => filter.on_verdict(approved),
            () = wake_at(alarm) => filter.on_alarm(),
            _ = &mut exited => break filter.say(pty.last_output()),
            slot = output.reserve(), if is_sending => {
                slot.map_err(|_| Ended::Closed)?.send(filter.to_client.pop_front().unwrap_or_default());
            }
            bytes = pty.read(), if !is_sending => match bytes {
                Some(bytes) => filter.on_output(bytes),
                None => break,
            },
        }
    }
    for bytes in std::mem::take(&mut filter.to_client) {
        terminal.write(bytes).await?;
    }
    Ok(())
}

/// Writes some of the next piece once it is due, and returns how many bytes are done with.
async fn deliver(pty: &Pty, next: Option<(Instant, Bytes)>) -> usize {
    let Some((due, bytes)) = next else { return pending().await };
    if due > Instant::now() {
        sleep_until(due).await;
    }
    // A write fails only when the shell has gone, which the reading side notices.
    pty.write(&bytes).await.unwrap_or(bytes.len())
}

async fn wake_at(time: Option<Instant>) {
    match time {
        Some(time) => sleep_until(time).await,
        None => pending().await,
    }
}
