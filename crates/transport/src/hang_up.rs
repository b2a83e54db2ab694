//! Notices a hang-up during a login. russh does not read its socket while a keyboard-interactive answer is due.

use std::io;

use tokio::io::Interest;
use tokio::net::TcpStream;

/// A second handle on a socket, through which nothing is read.
pub(super) struct HangUpWatch(TcpStream);

impl HangUpWatch {
    pub fn beside(stream: TcpStream) -> io::Result<(TcpStream, Self)> {
        let stream = stream.into_std()?;
        let twin = TcpStream::from_std(stream.try_clone()?)?;
        Ok((TcpStream::from_std(stream)?, Self(twin)))
    }

    pub async fn hung_up(&self) {
        while self.0.ready(Interest::READABLE).await.is_ok_and(|ready| !ready.is_read_closed()) {
            // Only russh may read the data. Reporting `WouldBlock` clears the readiness, so the next wait lasts until a
            // new event.
            let _ = self.0.try_io(Interest::READABLE, || Err::<(), _>(io::ErrorKind::WouldBlock.into()));
        }
    }
}
