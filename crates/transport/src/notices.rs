//! Keyboard-interactive rounds that ask nothing, and only carry text for the person.

use russh::client::{Handle, KeyboardInteractiveAuthResponse as Reply};

use super::handler::Callbacks;
use crate::asking::Words;

/// The first reply from `reply` on that is not such a round. A server that polls for a confirmation sends any number
/// of them, so the caller limits the time.
pub(super) async fn past_notices(
    mut reply: Result<Reply, russh::Error>,
    handle: &mut Handle<Callbacks>,
    words: &Words,
) -> Result<Reply, russh::Error> {
    while let Ok(Reply::InfoRequest { name, instructions, prompts }) = &reply
        && prompts.is_empty()
    {
        words.add_instruction(name, instructions);
        reply = handle.authenticate_keyboard_interactive_respond(Vec::new()).await;
    }
    reply
}
