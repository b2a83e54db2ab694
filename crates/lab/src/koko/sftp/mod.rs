//! KoKo's `sftp` subsystem, as v4.10.15 has it, whatever the flavour.

mod asset_session;
mod refusal;
mod requests;
mod tree;

use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use russh_sftp::protocol::Packet;
use tokio_util::codec::{Decoder, LengthDelimitedCodec};

use self::requests::Requests;
use super::terminal::{Input, Terminal};
use crate::CutOff;
use crate::host::LONGEST_PACKET;
use crate::state::Shared;

/// Answers requests in order, until the client ends its input or sends something that is not SFTP.
pub(super) async fn serve(shared: &Arc<Shared>, mut terminal: Terminal) -> Option<()> {
    let mut requests = Requests::new(shared);
    let mut frames = LengthDelimitedCodec::builder().max_frame_length(LONGEST_PACKET).new_codec();
    let mut received = BytesMut::new();
    loop {
        while let Some(frame) = frames.decode(&mut received).ok()? {
            let request = Packet::try_from(&mut frame.freeze()).ok()?;
            let reply = terminal.closed.run_until_cancelled(requests.answer(request)).await?;
            terminal.write(Bytes::try_from(reply).ok()?).await.ok()?;
        }
        match terminal.read(usize::MAX).await.ok()? {
            Input::Keys(bytes) => received.extend_from_slice(&bytes),
            Input::CutOff(CutOff::Idle | CutOff::Expired | CutOff::Admin) => requests.end_sessions(),
            Input::CutOff(CutOff::MaxTime) | Input::Resized => {}
        }
    }
}
