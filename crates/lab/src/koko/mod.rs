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
mod sftp;
mod table;
pub(crate) mod terminal;
mod texts;
mod v5;

use std::sync::Arc;

use self::menu::Menu;
use self::terminal::{Ended, Purpose, Terminal};
use crate::Flavour;
use crate::state::Shared;
use crate::token::TokenLogin;

/// Returns the exit status that precedes the channel's close, if there is one.
pub(crate) async fn serve(shared: &Arc<Shared>, token: Option<TokenLogin>, mut terminal: Terminal) -> Option<u32> {
    match terminal.negotiate().await.ok()? {
        Purpose::Menu => {}
        Purpose::Sftp => {
            sftp::serve(shared, token.as_ref(), terminal).await;
            return None;
        }
        Purpose::Other => {
            if shared.settings.flavour == Flavour::V2 {
                let _ = terminal.write("No PTY requested.\n").await;
            }
            return Some(0);
        }
    }
    let mut menu = Menu::new(shared, terminal);
    if let Some(token) = token {
        return menu.enter_by_token(&token).await.ok().map(|()| 0);
    }
    let Err(ended) = menu.run().await;
    let (last_words, exit_status) = match ended {
        Ended::Quit => (texts::title(""), Some(0)),
        Ended::Idle => (format!("\r\n{}\r\n", menu.texts.cut_off(crate::CutOff::Idle)), None),
        Ended::Refused => return Some(1),
        Ended::Closed => return None,
    };
    let _ = menu.terminal.write(last_words).await;
    exit_status
}
