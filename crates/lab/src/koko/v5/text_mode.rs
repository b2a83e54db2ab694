//! Text mode's two views, the help screen and the list, in which the same keys mean different things.

use super::screens;
use crate::koko::menu::Menu;
use crate::koko::terminal::Ended;
use crate::koko::texts::warning;
use crate::{Asset, V5Build};

/// Rows of the screen that a page of assets leaves free.
const PAGE_MARGIN: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum View {
    Help,
    List,
}

impl Menu<'_> {
    /// Returns when the user asks for the full-screen interface.
    pub(super) async fn run_text_mode(&mut self, build: V5Build) -> Result<(), Ended> {
        let mut view = self.show_help().await?;
        loop {
            let line = self.read_line(if view == View::Help { "Opt> " } else { "Asset> " }, true).await?;
            let page_size =
                self.shared.settings.page_size.unwrap_or(self.window().1.saturating_sub(PAGE_MARGIN)).max(1);
            view = match (view, line.trim()) {
                (_, "exit") | (View::Help, "q") => return Err(Ended::Quit),
                (View::Help, "t") => return Ok(()),
                (_, "?") | (View::List, "b") => self.show_help().await?,
                (View::Help, "p") => {
                    self.catalogue.search("", page_size);
                    self.show_list(build).await?
                }
                (View::List, "p") if self.catalogue.range().start > 0 => {
                    self.catalogue.turn_to(self.catalogue.range().start.saturating_sub(page_size), page_size);
                    self.show_list(build).await?
                }
                (View::List, "n" | "") if self.catalogue.range().end < self.catalogue.total() => {
                    self.catalogue.next_page(page_size);
                    self.show_list(build).await?
                }
                (_, "") => view,
                (View::List, line) if let Some(term) = line.strip_prefix("//") => {
                    self.narrow(term.trim(), page_size, build).await?
                }
                (_, line) if let Some(term) = line.strip_prefix('/').filter(|term| !term.starts_with('/')) => {
                    self.search(term.trim(), page_size, build).await?.unwrap_or(view)
                }
                (View::List, line) if let Some(asset) = self.catalogue.running_row(line) => {
                    self.visit(asset, build).await?
                }
                _ => self.terminal.write(warning(screens::invalid_input(self.texts))).await.map(|()| view)?,
            };
        }
    }

    async fn show_help(&self) -> Result<View, Ended> {
        self.terminal.write(screens::help(self.texts, &self.shared.settings.user.name)).await.map(|()| View::Help)
    }

    async fn show_list(&self, build: V5Build) -> Result<View, Ended> {
        let screen = screens::list(self.texts, &self.catalogue, self.window().0, build);
        self.terminal.write(screen).await.map(|()| View::List)
    }

    /// A term that is in force already shows no list.
    async fn narrow(&mut self, term: &str, page_size: usize, build: V5Build) -> Result<View, Ended> {
        if term.is_empty() || self.catalogue.terms().any(|known| known == term) {
            return Ok(View::List);
        }
        self.catalogue.narrow(term, page_size);
        self.show_list(build).await
    }

    /// A sole hit that leaves no choice is entered at once, even if the term is only part of one of its fields.
    async fn search(&mut self, term: &str, page_size: usize, build: V5Build) -> Result<Option<View>, Ended> {
        if term.is_empty() {
            return Ok(None);
        }
        self.catalogue.search(term, page_size);
        let leaves_no_choice = |asset: &Asset| asset.protocols.len() == 1 && asset.accounts.len() == 1;
        let sole = self.catalogue.running_row("1").filter(|_| self.catalogue.total() == 1);
        match sole.filter(|&index| leaves_no_choice(&self.shared.settings.assets[index])) {
            Some(asset) => self.visit(asset, build).await.map(Some),
            None => self.show_list(build).await.map(Some),
        }
    }

    async fn visit(&mut self, asset: usize, build: V5Build) -> Result<View, Ended> {
        let notice = self.enter_from_list(asset, build).await?;
        self.show_list(build).await?;
        if let Some(notice) = notice {
            self.terminal.write(warning(&notice)).await?;
        }
        Ok(View::List)
    }
}
