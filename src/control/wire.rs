//! One bounded, versioned line of JSON in each direction.

use std::io::{self, ErrorKind};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::system::Stream;

const VERSION: u64 = 1;
pub const MAX_REQUEST_BYTES: u64 = 16 << 10;
/// Room for the largest number of pending approvals, each with the longest command. A change carries each distinct diff
/// once, so one with a few steps on 1,000 hosts and 256 KiB of diffs takes about 1 MiB.
pub const MAX_RESPONSE_BYTES: u64 = 256 << 20;
/// For a whole exchange. An answer may wait ten seconds for the audit's lock.
const PATIENCE: Duration = Duration::from_secs(15);

pub async fn within_patience<T>(exchange: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let late = |_| Err(io::Error::new(ErrorKind::TimedOut, format!("no answer in {} s", PATIENCE.as_secs())));
    tokio::time::timeout(PATIENCE, exchange).await.unwrap_or_else(late)
}

pub async fn send(stream: &mut Stream, message: &impl Serialize) -> io::Result<()> {
    let line = format!("{}\n", json!({"version": VERSION, "message": serde_json::to_value(message)?}));
    stream.write_all(line.as_bytes()).await
}

pub async fn receive<T: DeserializeOwned>(stream: &mut Stream, max_bytes: u64) -> io::Result<T> {
    let invalid = |why: String| io::Error::new(ErrorKind::InvalidData, why);
    let mut line = Vec::new();
    let length = BufReader::new(stream.take(max_bytes)).read_until(b'\n', &mut line).await?;
    if !line.ends_with(b"\n") {
        return Err(match length as u64 == max_bytes {
            true => invalid(format!("the message is longer than {max_bytes} bytes")),
            false => io::Error::new(ErrorKind::UnexpectedEof, "the connection closed before a whole message"),
        });
    }
    let unreadable = |error| invalid(format!("the message is not understood: {error}"));
    let envelope: Value = serde_json::from_slice(&line).map_err(unreadable)?;
    if envelope["version"] != VERSION {
        return Err(invalid(format!(
            "the message has version {}, and this program speaks {VERSION}",
            envelope["version"]
        )));
    }
    T::deserialize(&envelope["message"]).map_err(unreadable)
}
