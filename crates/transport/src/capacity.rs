//! How many channels a server lets one connection have.

use super::{Link, OpenError};

impl Link {
    /// Opens up to `most` channels that start nothing, closes them again, and says how many there were.
    pub async fn spare_channels(&self, most: usize) -> Result<usize, OpenError> {
        let (mut channels, mut result) = (Vec::new(), Ok(()));
        while channels.len() < most && result.is_ok() {
            let opened = tokio::time::timeout(self.0.timeouts.open, self.open_session_channel()).await;
            result = opened.unwrap_or(Err(OpenError::TimedOut)).map(|channel| channels.push(channel));
        }
        for channel in &channels {
            let _ = channel.close().await;
        }
        self.note_channel_close();
        match result {
            Ok(()) | Err(OpenError::Refused { .. }) => Ok(channels.len()),
            Err(error) => Err(error),
        }
    }
}
