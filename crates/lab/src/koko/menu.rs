//! The main menu and its `ID>` tables.

use std::convert::Infallible;
use std::sync::Arc;

use super::catalogue::{Catalogue, View};
use super::editor::{Editor, Submitted};
use super::table::{self, Column};
use super::terminal::{Ended, Input, Terminal};
use super::texts::{Texts, green, red};
use crate::state::Shared;
use crate::{CutOff, Flavour, Language};

/// What the line editor takes from the channel at a time. Text typed ahead beyond this reaches the asset instead.
const EDITOR_READ: usize = 256;
/// Rows of the screen that a page of assets leaves free.
const PAGE_MARGIN: usize = 8;
pub(super) const TRIES: usize = 3;

/// A table from which the user picks a row by number.
pub(super) struct Choice {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
    pub tip: String,
    pub out_of_tries: &'static str,
}

pub(super) struct Menu<'a> {
    pub shared: &'a Arc<Shared>,
    pub terminal: Terminal,
    pub texts: Texts,
    editor: Editor,
    pub catalogue: Catalogue<'a>,
    /// Set by whatever was shown last and never restored, which is why `ID> ` is still shown after its table.
    prompt: &'static str,
    just_saw_banner: bool,
}

impl<'a> Menu<'a> {
    pub fn new(shared: &'a Arc<Shared>, terminal: Terminal) -> Self {
        let texts = Texts { flavour: shared.settings.flavour, language: shared.state().language };
        let catalogue = Catalogue::new(&shared.settings.assets);
        Self { shared, terminal, texts, editor: Editor::default(), catalogue, prompt: "", just_saw_banner: false }
    }

    pub async fn run(&mut self) -> Result<Infallible, Ended> {
        if let Some(screen) = &self.shared.settings.foreign_screen {
            self.terminal.write(screen.clone()).await?;
            loop {
                self.terminal.read(usize::MAX).await?;
            }
        }
        if let Flavour::V5(build) = self.texts.flavour {
            return self.run_v5(build).await;
        }
        self.show_banner().await?;
        loop {
            let line = self.read_line(self.prompt, true).await?;
            self.handle_line(line.trim()).await?;
        }
    }

    async fn handle_line(&mut self, line: &str) -> Result<(), Ended> {
        let v2 = self.texts.flavour == Flavour::V2;
        let after_banner = std::mem::take(&mut self.just_saw_banner);
        let page_size = self.page_size();
        let key = if line.len() == 1 { line.to_ascii_lowercase() } else { line.into() };
        match key.as_str() {
            "q" | "exit" | "quit" => return Err(Ended::Quit),
            "h" if v2 => return self.show_banner().await,
            "?" if !v2 => return self.show_banner().await,
            "s" => return self.switch_language().await,
            "r" => return self.terminal.write(format!("{}\r\n\r", self.texts.pick("Refresh done", "刷新完成"))).await,
            "g" => return self.terminal.write(self.texts.node_tree(&self.catalogue.node_tree())).await,
            "p" | "h" => self.open(View::Hosts),
            "" if after_banner => self.open(View::Hosts),
            "d" => self.open(View::Databases),
            "k" => self.open(View::Kubernetes),
            "n" | "" => self.catalogue.next_page(page_size),
            "b" => self.catalogue.previous_page(page_size),
            _ => {
                if let Some(asset) = self.look_up(line) {
                    return self.enter(asset).await;
                }
            }
        }
        self.terminal.write(self.catalogue.render(self.texts, self.terminal.size.columns.into())).await
    }

    /// Handles a line that is not a one-letter command. Returns the asset to enter, if it names one.
    fn look_up(&mut self, line: &str) -> Option<usize> {
        let page_size = self.page_size();
        if let Some(asset) = self.catalogue.row(line) {
            return Some(asset);
        }
        if let Some(view) = line.strip_prefix('g').and_then(|number| self.catalogue.node_view(number)) {
            self.open(view);
            return None;
        }
        if self.catalogue.view.is_none() {
            self.set_view(View::Hosts);
        }
        if let Some(text) = line.strip_prefix("//") {
            self.catalogue.narrow(text.trim(), page_size);
        } else if let Some(text) = line.strip_prefix('/').filter(|text| !text.is_empty()) {
            self.catalogue.search(text.trim(), page_size);
        } else {
            self.catalogue.search(line, page_size);
            return self.catalogue.sole_match(line);
        }
        None
    }

    fn open(&mut self, view: View) {
        self.set_view(view);
        self.catalogue.search("", self.page_size());
    }

    fn set_view(&mut self, view: View) {
        self.prompt = match view {
            View::Hosts | View::Node(_) => "[Host]> ",
            View::Databases => "[DB]> ",
            View::Kubernetes => "[K8S]> ",
        };
        self.catalogue.view = Some(view);
    }

    fn page_size(&self) -> usize {
        let automatic = usize::from(self.terminal.size.rows).saturating_sub(PAGE_MARGIN);
        self.shared.settings.page_size.unwrap_or(automatic).max(1)
    }

    async fn show_banner(&mut self) -> Result<(), Ended> {
        self.prompt = "Opt> ";
        self.just_saw_banner = true;
        self.terminal.write(self.texts.banner(&self.shared.settings.user.name)).await
    }

    /// The choice sticks to the user's later logins.
    async fn switch_language(&mut self) -> Result<(), Ended> {
        if self.texts.flavour == Flavour::V4 {
            let choice = Choice {
                columns: vec![Column::elastic(self.texts.pick("NAME", "名称"), 8, usize::MAX)],
                rows: vec![vec!["English".into()], vec!["中文".into()]],
                tip: self.texts.pick("Tips: switch language by ID", "提示：输入ID切换语言").into(),
                out_of_tries: "",
            };
            if let Some(row) = self.choose(choice).await? {
                self.texts.language = if row == 0 { Language::English } else { Language::Chinese };
                let done = self.texts.pick("Switch language successfully", "切换语言成功");
                self.terminal.write(green(done) + "\r\r\n").await?;
            }
        } else {
            self.texts.language = self.texts.pick(Language::Chinese, Language::English);
        }
        self.shared.state().language = self.texts.language;
        self.show_banner().await
    }

    /// The chosen row, or `None` after `b` or three bad answers. A sole row is taken unasked.
    pub async fn choose(&mut self, mut choice: Choice) -> Result<Option<usize>, Ended> {
        if choice.rows.len() == 1 {
            return Ok(Some(0));
        }
        choice.columns.insert(0, Column::elastic("ID", 2, 5));
        (1..).zip(&mut choice.rows).for_each(|(number, row)| row.insert(0, format!("{number}")));
        let table = table::render(&choice.columns, &choice.rows, self.terminal.size.columns.into());
        let screen = table + &self.texts.choice_footer(&choice.tip);
        self.prompt = "ID> ";
        for _ in 0..TRIES {
            self.terminal.write(screen.clone()).await?;
            let answer = self.read_line(self.prompt, true).await?.trim().to_ascii_lowercase();
            match answer.parse::<usize>() {
                Ok(number) if (1..=choice.rows.len()).contains(&number) => return Ok(Some(number - 1)),
                _ if matches!(answer.as_str(), "b" | "q" | "quit" | "exit" | "back") => return Ok(None),
                _ => {}
            }
        }
        self.terminal.write(red(&format!("{}\r\n\r", choice.out_of_tries)) + "\r\r\n").await?;
        Ok(None)
    }

    pub async fn read_line(&mut self, prompt: &str, echo: bool) -> Result<String, Ended> {
        self.editor.begin(prompt, echo, self.terminal.size.columns);
        loop {
            let submitted = self.editor.advance();
            self.terminal.write(self.editor.take_output()).await?;
            match submitted {
                Some(Submitted::Line(line)) => return Ok(line),
                Some(Submitted::Interrupt) if self.texts.flavour == Flavour::V2 => {
                    return self.terminal.write("\r\n").await.map(|()| String::new());
                }
                Some(Submitted::Interrupt | Submitted::End) => return Err(Ended::Quit),
                None => {}
            }
            match self.terminal.read(EDITOR_READ).await? {
                Input::Keys(keys) => self.editor.feed(&keys),
                // v5 learns the new size only before the next line, so it repaints nothing.
                Input::Resized if self.texts.is_v5() => {}
                Input::Resized => self.editor.resize(self.terminal.size.columns),
                Input::CutOff(CutOff::Idle) => return Err(Ended::Idle),
                Input::CutOff(_) => {}
            }
        }
    }
}
