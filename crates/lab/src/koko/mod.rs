//! What KoKo says and does on one channel.

mod catalogue;
mod editor;
mod entry;
mod filter;
mod gbk;
mod menu;
mod parser;
mod relay;
pub(crate) mod rules;
mod table;
pub(crate) mod terminal;
mod texts;

use std::sync::Arc;

use self::menu::Menu;
use self::terminal::{Ended, Terminal};
use crate::Flavour;
use crate::state::Shared;

/// Whether the channel's close is preceded by exit status 0.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ExitStatus {
    ExitStatus,
    Nothing,
}

pub(crate) async fn serve(shared: &Arc<Shared>, mut terminal: Terminal) -> ExitStatus {
    match terminal.negotiate().await {
        Ok(true) => {}
        Ok(false) => {
            if shared.setup.settings.flavour == Flavour::V2 {
                let _ = terminal.write("No PTY requested.\n").await;
            }
            return ExitStatus::ExitStatus;
        }
        Err(_) => return ExitStatus::Nothing,
    }
    let mut menu = Menu::new(shared, terminal);
    let Err(ended) = menu.run().await;
    let (last_words, exit_status) = match ended {
        Ended::Quit => (texts::title(""), ExitStatus::ExitStatus),
        Ended::Idle => (format!("\r\n{}\r\n", menu.texts.cut_off(crate::CutOff::Idle)), ExitStatus::Nothing),
        Ended::Closed => return ExitStatus::Nothing,
    };
    let _ = menu.terminal.write(last_words).await;
    exit_status
}
