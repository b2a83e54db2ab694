//! The choice of protocol and account. After a failed login v5 asks for the account again, even for a sole one.

use super::screens;
use crate::koko::menu::Menu;
use crate::koko::table::{self, Column};
use crate::koko::terminal::Ended;
use crate::koko::texts::{CLEAR_SCREEN, warning};
use crate::{Account, Asset, Fault, V5Build};

/// Rows of the screen that a page of accounts leaves free.
const PAGE_MARGIN: usize = 8;

struct Choice {
    prompt: &'static str,
    columns: Vec<Column>,
    rows: Vec<Vec<String>>,
    page_size: usize,
    shows_table: bool,
}

impl Menu<'_> {
    /// Returns when the list is to be shown again, perhaps with a notice under it.
    pub(super) async fn enter_from_list(&mut self, index: usize, build: V5Build) -> Result<Option<String>, Ended> {
        let asset = &self.shared.settings.assets[index];
        let has_protocols = asset.protocols.len() > 1;
        let lacks_account = asset.accounts.is_empty() || self.shared.state().faults[index] == Some(Fault::NoAccount);
        loop {
            let row = if has_protocols { self.pick(asset, self.protocols(asset)).await? } else { Some(0) };
            let Some(protocol) = row.and_then(|row| asset.protocols.get(row)) else { return Ok(None) };
            if lacks_account {
                return Ok(Some(screens::no_account(self.texts, &asset.name)));
            }
            let (accounts, mut has_failed) = (self.offered_accounts(asset, build), false);
            loop {
                let row = match accounts.len() == 1 && !has_failed {
                    true => Some(0),
                    false => self.pick(asset, self.accounts(&accounts, build, has_failed)).await?,
                };
                let Some(row) = row else { break };
                if self.try_account(index, protocol, accounts[row]).await? {
                    return Ok(None);
                }
                has_failed = true;
            }
            if !has_protocols {
                return Ok(None);
            }
        }
    }

    fn protocols(&self, asset: &Asset) -> Choice {
        Choice {
            prompt: "Protocol> ",
            columns: vec![Column::elastic("ID", 2, 5), Column::free(self.texts.pick("Protocol", "协议"))],
            rows: asset.protocols.iter().map(|protocol| vec![protocol.clone()]).collect(),
            page_size: usize::MAX,
            shows_table: true,
        }
    }

    /// Later builds put the account of the last session there first.
    fn offered_accounts<'a>(&self, asset: &'a Asset, build: V5Build) -> Vec<&'a Account> {
        let mut accounts: Vec<_> = asset.accounts.iter().collect();
        let last = self.shared.state().entries.iter().rfind(|entry| entry.asset == asset.name).cloned();
        if let Some(last) = last.filter(|_| build == V5Build::TextForSmallWindow) {
            accounts.sort_by_key(|account| account.username != last.account);
        }
        accounts
    }

    fn accounts(&self, accounts: &[&Account], build: V5Build, has_failed: bool) -> Choice {
        let [number, name, username] = self.texts.pick(["Number", "Name", "Username"], ["序号", "名称", "用户名"]);
        let is_paged = build == V5Build::TextForUnknownTerminal;
        Choice {
            prompt: "Account> ",
            columns: vec![Column::elastic(number, number.len(), 6), Column::free(name), Column::free(username)],
            rows: accounts.iter().map(|account| vec![account.name.clone(), account.username.clone()]).collect(),
            page_size: if is_paged { self.window().1.saturating_sub(PAGE_MARGIN).max(1) } else { usize::MAX },
            shows_table: !has_failed || accounts.len() == 1,
        }
    }

    /// The chosen row, which may be on any page, or `None` after `b`.
    async fn pick(&mut self, asset: &Asset, mut choice: Choice) -> Result<Option<usize>, Ended> {
        (1..).zip(&mut choice.rows).for_each(|(number, row)| row.insert(0, format!("{number}")));
        let pages: Vec<_> = choice.rows.chunks(choice.page_size).collect();
        let mut page = 0;
        loop {
            let (width, has_next) = (self.window().0, page + 1 < pages.len());
            if choice.shows_table {
                let clear = if pages.len() > 1 { CLEAR_SCREEN } else { "" };
                self.terminal.write(clear.to_owned() + &table::render(&choice.columns, pages[page], width)).await?;
            }
            self.terminal.write(screens::choice_panel(self.texts, asset, width, (page > 0, has_next))).await?;
            loop {
                match self.read_line(choice.prompt, true).await?.trim() {
                    "exit" => return Err(Ended::Quit),
                    "b" => return Ok(None),
                    "n" if has_next => break page += 1,
                    "p" if page > 0 => break page -= 1,
                    line if let Some(number) = line.parse().ok().filter(|n| (1..=choice.rows.len()).contains(n)) => {
                        return Ok(Some(number - 1));
                    }
                    _ => self.terminal.write(warning(screens::invalid_input(self.texts))).await?,
                }
            }
            choice.shows_table = true;
        }
    }
}
