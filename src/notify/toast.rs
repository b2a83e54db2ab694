//! A notification on a Windows desktop.

use std::io;

use castellan_system::blocking;
use tauri_winrt_notification::Toast;

use super::message::Message;
use crate::config::Config;

pub struct Desktop;

impl Desktop {
    pub fn new(_: &Config) -> Self {
        Self
    }

    /// Windows shows notifications only for an installed application, so they go under PowerShell's name.
    pub async fn show(&self, message: &Message) -> io::Result<()> {
        let (title, body) = (message.title, message.lines.join("\n"));
        let show = move || Toast::new(Toast::POWERSHELL_APP_ID).title(title).text1(&body).show();
        blocking::run(move |_| show().map_err(|error| io::Error::other(error.to_string()))).await
    }
}
