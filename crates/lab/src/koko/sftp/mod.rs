//! KoKo's `sftp` subsystem, as v4.10.15 has it, whatever the flavour.

mod asset_session;
mod refusal;
mod requests;
mod tree;

use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use russh_sftp::protocol::Packet;
use tokio_util::codec::{Decoder, LengthDelimitedCodec};

use self::refusal::Refusal;
use self::requests::Requests;
use self::tree::Tree;
use super::terminal::{Input, Terminal};
use crate::CutOff;
use crate::host::LONGEST_PACKET;
use crate::state::Shared;
use crate::token::TokenLogin;

/// The most input that is taken as having arrived together.
const BATCH_BYTES: usize = 1024 * 1024;

/// Serves until the client ends its input or sends something that is not SFTP.
pub(super) async fn serve(shared: &Arc<Shared>, token: Option<&TokenLogin>, mut terminal: Terminal) -> Option<()> {
    let mut requests = Requests::new(shared, Tree::new(shared, token));
    let mut frames = LengthDelimitedCodec::builder().max_frame_length(LONGEST_PACKET).new_codec();
    let mut received = BytesMut::new();
    loop {
        let input = terminal.read(usize::MAX).await;
        match input {
            Ok(Input::Keys(ref bytes)) => received.extend_from_slice(bytes),
            Ok(Input::CutOff(CutOff::Idle | CutOff::Expired | CutOff::Admin)) => requests.end_sessions(),
            _ => {}
        }
        if input.is_ok() && terminal.has_input() && received.len() < BATCH_BYTES {
            continue;
        }
        let mut batch = Vec::new();
        while let Some(frame) = frames.decode(&mut received).ok()? {
            batch.push(Packet::try_from(&mut frame.freeze()).ok()?);
        }
        terminal.closed.run_until_cancelled(answer_batch(&mut requests, batch, &terminal)).await??;
        input.ok()?;
    }
}

/// KoKo replies in order, but carries out reads and writes beside the other requests, and only a close waits for them.
/// For requests that arrive together, the lab takes the order that is worst for the client: a read or write finds no
/// handle that was opened in the same batch, and any other request overtakes it.
async fn answer_batch(requests: &mut Requests<'_>, batch: Vec<Packet>, terminal: &Terminal) -> Option<()> {
    let is_open = |request: &Packet| transfer_handle(request).map(|handle| requests.is_open(handle));
    let batch: Vec<_> = batch.into_iter().map(|request| (is_open(&request), request)).collect();
    let mut waiting = Vec::new();
    for (has_open_handle, request) in batch {
        if matches!(request, Packet::Close(_)) {
            send_replies(requests, &mut waiting, terminal).await?;
        }
        waiting.push(match has_open_handle {
            Some(true) => Reply::Later(request),
            Some(false) => Reply::Ready(Refusal::BadHandle.into_packet(request.get_request_id())),
            None => Reply::Ready(requests.answer(request).await),
        });
    }
    send_replies(requests, &mut waiting, terminal).await
}

enum Reply {
    Ready(Packet),
    /// A read or write that has not been carried out yet.
    Later(Packet),
}

async fn send_replies(requests: &mut Requests<'_>, waiting: &mut Vec<Reply>, terminal: &Terminal) -> Option<()> {
    for reply in waiting.drain(..) {
        let packet = match reply {
            Reply::Ready(packet) => packet,
            Reply::Later(request) => requests.answer(request).await,
        };
        terminal.write(Bytes::try_from(packet).ok()?).await.ok()?;
    }
    Some(())
}

fn transfer_handle(request: &Packet) -> Option<&str> {
    match request {
        Packet::Read(read) => Some(&read.handle),
        Packet::Write(write) => Some(&write.handle),
        _ => None,
    }
}
