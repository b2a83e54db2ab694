//! `openssl s_client` sends its input to the server, so it only reads while that input is empty.

use crate::Risk;
use crate::classify::call::Call;
use crate::classify::line::{Judge, Stream};

pub(super) fn handshake(judge: &mut Judge, call: &Call, input: &Stream) {
    let silent = match input {
        Stream::Terminal => true,
        Stream::Text(text) => matches!(text.text.trim(), "" | "Q" | "QUIT" | "quit"),
        _ => false,
    };
    if !silent {
        judge.report(call, Risk::Unknown, "sends its input to the server", "Give it no input, with </dev/null");
    }
}
