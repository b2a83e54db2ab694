//! KoKo v5: a full-screen interface, and in later builds a text mode that differs from the older menu.

mod choices;
mod screens;
mod text_mode;

use std::convert::Infallible;

use super::menu::Menu;
use super::terminal::{Ended, Input};
use crate::{CutOff, V5Build};

/// Some of the types in the screen library's own table. It does not read the system's.
const KNOWN_TERMINALS: [&str; 7] = ["xterm", "xterm-256color", "screen", "tmux", "linux", "vt100", "vt220"];
const ENTER_FULL_SCREEN: &str = "\x1b[?1049h\x1b[?25l\x1b[H\x1b[2J";
const LEAVE_FULL_SCREEN: &str = "\x1b[?25h\x1b[?1049l";

impl Menu<'_> {
    pub async fn run_v5(&mut self, build: V5Build) -> Result<Infallible, Ended> {
        let is_known = KNOWN_TERMINALS.contains(&self.terminal.term.as_str());
        let is_small = self.terminal.size.columns < 80 || self.terminal.size.rows < 24;
        let prefers_text = self.shared.state().prefers_text_mode;
        let mut in_text_mode = match build {
            V5Build::FullScreenOnly if is_known => false,
            V5Build::FullScreenOnly => {
                self.terminal.write(screens::terminal_refused(self.texts)).await?;
                return Err(Ended::Refused);
            }
            V5Build::TextForUnknownTerminal if !prefers_text && !is_known => {
                self.terminal.write(screens::fallback_notice(self.texts)).await?;
                true
            }
            V5Build::TextForUnknownTerminal => prefers_text,
            V5Build::TextForSmallWindow => prefers_text || is_small,
        };
        loop {
            match in_text_mode {
                true => self.run_text_mode(build).await?,
                false => self.run_full_screen(build).await?,
            }
            in_text_mode = !in_text_mode;
            self.shared.update(|state| state.prefers_text_mode = in_text_mode);
        }
    }

    /// Only what a client that took it for a menu would run into: Enter opens the first asset, and `t` changes the
    /// mode. Returns on that change.
    async fn run_full_screen(&mut self, build: V5Build) -> Result<(), Ended> {
        let assets = &self.shared.settings.assets;
        let rows = (2..=self.terminal.size.rows).zip(assets).map(|(row, asset)| format!("\x1b[{row};3H{}", asset.name));
        let screen = format!("{ENTER_FULL_SCREEN}JumpServer{}", rows.collect::<String>());
        self.terminal.write(screen.clone()).await?;
        loop {
            match self.terminal.read(1).await? {
                Input::Keys(key) if key == "t" && build != V5Build::FullScreenOnly => {
                    return self.terminal.write(LEAVE_FULL_SCREEN).await;
                }
                Input::Keys(key) if key == "\r" && !assets.is_empty() => {
                    self.enter_from_list(0, build).await?;
                    self.terminal.write(screen.clone()).await?;
                }
                Input::CutOff(CutOff::Idle) => return Err(Ended::Idle),
                Input::Keys(_) | Input::Resized | Input::CutOff(_) => {}
            }
        }
    }

    /// The window's width and height, as far as v5 counts them.
    fn window(&self) -> (usize, usize) {
        (usize::from(self.terminal.size.columns).min(500), usize::from(self.terminal.size.rows).min(200))
    }
}
