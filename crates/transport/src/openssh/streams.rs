//! The byte streams that a connection can run over: TCP, a ProxyCommand, or a channel of a jump host.

use std::io;
use std::time::Duration;

use castellan_system::descriptors;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::net::{TcpStream, lookup_host};
use tokio::process::ChildStderr;
use tokio::time::timeout;

use super::local::Local;
use super::platform;
use super::text_file::quotable;
use crate::process_group::KillOnDrop;
use crate::{Terminal, TerminalEvent};

const PIPE_BYTES: usize = 64 * 1024;
const MAX_ERROR_BYTES: usize = 512;
/// How long a ProxyCommand gets to end by itself, and its last words to arrive.
const EXIT_WAIT: Duration = Duration::from_secs(1);
/// The head start of each of a host's addresses over the next.
const STAGGER: Duration = Duration::from_millis(250);

/// The first address to answer wins, so that a dead IPv6 route does not use up the whole timeout.
pub(super) async fn tcp(host: &str, port: u16, ipv4: bool, ipv6: bool) -> io::Result<TcpStream> {
    let addresses = lookup_host((host, port)).await?.filter(|address| if address.is_ipv4() { ipv4 } else { ipv6 });
    let attempt = |(earlier, address)| {
        Box::pin(async move {
            if earlier > 0 {
                tokio::time::sleep(STAGGER * earlier).await;
            }
            descriptors::check()?;
            TcpStream::connect(address).await
        })
    };
    let attempts: Vec<_> = (0..).zip(addresses).map(attempt).collect();
    if attempts.is_empty() {
        return Err(io::Error::other("it has no address of the configured AddressFamily"));
    }
    let (stream, _) = futures::future::select_ok(attempts).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// `channel` goes on being read when this connection pauses, so it cannot block the jump host's session loop.
pub(super) fn tunnel(channel: Terminal) -> DuplexStream {
    let (near, far) = tokio::io::duplex(PIPE_BYTES);
    let (Terminal { input, mut output }, (mut outgoing, mut incoming)) = (channel, tokio::io::split(far));
    tokio::spawn(async move {
        let send = async {
            let mut buffer = vec![0; PIPE_BYTES];
            while let Ok(length @ 1..) = outgoing.read(&mut buffer).await {
                input.send(buffer[..length].to_vec());
            }
        };
        let receive = async {
            while let TerminalEvent::Data(bytes) = output.next().await
                && incoming.write_all(&bytes).await.is_ok()
            {}
        };
        tokio::select! { () = send => {}, () = receive => {} }
    });
    near
}

/// How a ProxyCommand ended.
pub(super) struct ProxyEnd {
    /// The last on its standard error.
    pub words: String,
    pub succeeded: bool,
}

/// The command ends with the stream, and a wrapper script's children with it.
pub(super) fn proxy_command(
    command: &str,
    local: &Local,
) -> io::Result<(DuplexStream, impl Future<Output = ProxyEnd>)> {
    let mut proxy = KillOnDrop(descriptors::spawn(&mut platform::proxy_command(command, local))?);
    let (Some(mut input), Some(mut output), Some(errors)) =
        (proxy.0.stdin.take(), proxy.0.stdout.take(), proxy.0.stderr.take())
    else {
        return Err(io::ErrorKind::BrokenPipe.into());
    };
    let (near, far) = tokio::io::duplex(PIPE_BYTES);
    let succeeded = tokio::spawn(async move {
        let (mut outgoing, mut incoming) = tokio::io::split(far);
        tokio::select! {
            _ = tokio::io::copy(&mut outgoing, &mut input) => {}
            _ = tokio::io::copy(&mut output, &mut incoming) => {}
        }
        drop((outgoing, incoming, input));
        let status = timeout(EXIT_WAIT, proxy.0.wait()).await;
        drop(proxy);
        matches!(status, Ok(Ok(status)) if status.success())
    });
    let words = tokio::spawn(last_words(errors));
    let end = async {
        let (words, succeeded) = tokio::join!(timeout(2 * EXIT_WAIT, words), timeout(2 * EXIT_WAIT, succeeded));
        ProxyEnd {
            words: words.ok().and_then(Result::ok).unwrap_or_default(),
            succeeded: matches!(succeeded, Ok(Ok(true))),
        }
    };
    Ok((near, end))
}

async fn last_words(mut errors: ChildStderr) -> String {
    let mut kept = Vec::with_capacity(2 * MAX_ERROR_BYTES);
    while matches!(errors.read_buf(&mut kept).await, Ok(1..)) {
        kept.drain(..kept.len().saturating_sub(MAX_ERROR_BYTES));
    }
    quotable(&String::from_utf8_lossy(&kept))
}
