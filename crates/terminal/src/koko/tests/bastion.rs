//! A model of KoKo's search, paging and tables, which records the asset that a dialogue really entered.

use unicode_width::UnicodeWidthStr;

use super::*;

/// A language's footer, search line, empty result and organization label.
pub type Wording<'a> = [&'a str; 4];

pub const ENGLISH: Wording =
    ["Page: %d, Count: %d, Total Page: %d, Total Count: %d", "Search: %s", "No Assets", "Organization"];

pub struct Bastion<'a> {
    pub assets: Vec<Asset>,
    pub page_size: usize,
    pub wording: Wording<'a>,
    /// Of ID, name, address, platform, organization and comment.
    pub columns: &'a [usize],
    /// v2 shows spaces in names, and cuts them sooner.
    pub v2: bool,
    /// `ASSET_LOAD_POLICY=all`: the term is one case-sensitive string, and the total counts from the page shown.
    pub searches_own_copy: bool,
    pub read_sizes: Vec<usize>,
    pub typed: Vec<String>,
    pub entered: Option<Asset>,
    pub term: String,
    pub page: usize,
}

impl Bastion<'_> {
    pub fn with(assets: &[(&str, &str)]) -> Self {
        Self {
            assets: assets.iter().map(|(name, address)| asset(name, address)).collect(),
            page_size: 3,
            wording: ENGLISH,
            columns: &[0, 1, 2, 3, 4, 5],
            v2: false,
            searches_own_copy: false,
            read_sizes: vec![1],
            typed: Vec::new(),
            entered: None,
            term: String::new(),
            page: 0,
        }
    }

    pub fn list(&mut self, menu: &mut Menu) -> Listing {
        let effects = menu.list().unwrap();
        match self.serve(menu, effects) {
            Event::Listed(listing) => listing,
            other => panic!("{other:?}"),
        }
    }

    pub fn find(&mut self, menu: &mut Menu, target: &str) -> Event {
        let effects = menu.find(target).unwrap();
        let event = self.serve(menu, effects);
        assert_eq!(self.entered, None, "a search logged in");
        event
    }

    pub fn enter(&mut self, menu: &mut Menu, asset: &Asset) -> Event {
        let effects = menu.enter(asset).unwrap();
        self.serve(menu, effects)
    }

    /// Finds and enters `target`, and gives the real name of the asset reached.
    pub fn reach(&mut self, target: &str) -> Result<String, Failure> {
        let mut menu = resumed();
        let outcome = match self.find(&mut menu, target) {
            Event::Found(asset) => self.enter(&mut menu, &asset),
            other => other,
        };
        match outcome {
            Event::Entered { .. } => Ok(self.entered.take().unwrap().name),
            Event::Failed(failure) if menu.is_idle() && self.entered.is_none() => Err(failure),
            other => panic!("{other:?}"),
        }
    }

    fn serve(&mut self, menu: &mut Menu, mut effects: Vec<Effect>) -> Event {
        loop {
            assert_eq!(effects.len(), 1, "{effects:?} after {}", menu.screen_tail());
            let line = match effects.remove(0) {
                Effect::Event(event) => return event,
                Effect::Send(bytes) => String::from_utf8(bytes).unwrap().strip_suffix('\r').unwrap().to_owned(),
            };
            let reply = format!("{line}\r\n{}", self.reply(&line));
            self.typed.push(line);
            let (mut rest, mut sizes) = (reply.as_bytes(), self.read_sizes.iter().cycle());
            while !rest.is_empty() {
                assert_eq!(effects, [], "acted before the screen was complete");
                let (read, later) = rest.split_at(rest.len().min(*sizes.next().unwrap()));
                effects = menu.feed(read);
                rest = later;
            }
        }
    }

    fn reply(&mut self, line: &str) -> String {
        assert!(!line.starts_with("//") && line != "/", "{line:?} is not a fresh search");
        if let Ok(id) = line.parse::<usize>() {
            let asset = self.hits()[self.page * self.page_size + id - 1].clone();
            let title = format!("\x1b]2;ssh://root@{}\x07", asset.address);
            self.entered = Some(asset);
            return title;
        }
        match line {
            "n" => self.page += usize::from((self.page + 1) * self.page_size < self.hits().len()),
            "p" => (self.term, self.page) = (String::new(), 0),
            _ => (self.term, self.page) = (line.strip_prefix('/').expect("bare text can log in").trim().into(), 0),
        }
        self.screen()
    }

    fn hits(&self) -> Vec<&Asset> {
        let is_hit = |asset: &&Asset| {
            let text = format!("{}\n{}\n{}", asset.name, asset.address, asset.comment.as_deref().unwrap_or(""));
            if self.searches_own_copy {
                return text.contains(&self.term);
            }
            self.term.to_lowercase().split([' ', ',']).all(|word| text.to_lowercase().contains(word))
        };
        self.assets.iter().filter(is_hit).collect()
    }

    pub fn screen(&self) -> String {
        let [footer, search, nothing, organization] = self.wording;
        let ending = format!("\x1b[32m{}\x1b[0m\r\r\n[Host]> ", search.replace("%s", &self.term));
        let hits = self.hits();
        if hits.is_empty() {
            return format!("\x1b[31m{nothing}\x1b[0m\r\r\n{ending}");
        }
        let (name, address) = if self.v2 { ("HOSTNAME", "IP") } else { ("NAME", "ADDRESS") };
        let mut rows =
            vec![["ID", name, address, "PLATFORM", &organization.to_uppercase(), "COMMENT"].map(String::from)];
        let skipped = self.page * self.page_size;
        for (id, asset) in (1..).zip(hits.iter().skip(skipped).take(self.page_size)) {
            let name = if self.v2 { cut(&asset.name, 40) } else { cut(&asset.name.replace(' ', "_"), 80) };
            let [platform, node, comment] =
                [&asset.platform, &asset.node, &asset.comment].map(|cell| cell.clone().unwrap_or_default());
            rows.push([format!("{id}"), name, asset.address.clone(), platform, node, comment.replace(' ', ",")]);
        }
        let rows: Vec<Vec<&str>> = rows.iter().map(|row| self.columns.iter().map(|&at| &*row[at]).collect()).collect();
        let total = hits.len() - if self.searches_own_copy { skipped } else { 0 };
        let footer = [self.page + 1, self.page_size, total.div_ceil(self.page_size), total]
            .iter()
            .fold(footer.to_owned(), |footer, number| footer.replacen("%d", &number.to_string(), 1));
        format!("\x1b[H\x1b[2J{}\x1b[32m{footer}\x1b[0m\r\n\x1b[32mnarrow: //16\x1b[0m\r\r\n{ending}", table(&rows))
    }
}

fn cut(name: &str, limit: usize) -> String {
    let kept = (limit - 3) / 2;
    if name.len() <= limit {
        return name.into();
    }
    format!("{}...{}", &name[..name.floor_char_boundary(kept)], &name[name.ceil_char_boundary(name.len() - kept)..])
}

pub fn table(rows: &[Vec<&str>]) -> String {
    let widths: Vec<usize> =
        (0..rows[0].len()).map(|at| rows.iter().map(|row| row[at].width()).max().unwrap()).collect();
    let mut text = String::new();
    for (number, row) in rows.iter().enumerate() {
        let (on, off) = if number == 0 { ("\x1b[1;32m", "\x1b[0m") } else { ("", "") };
        let pad = |(cell, width): (&&str, &usize)| format!("{on}{cell}{}{off}", " ".repeat(width - cell.width()));
        text += &format!("  {}  \r\n", row.iter().zip(&widths).map(pad).collect::<Vec<_>>().join(" | "));
        if number == 0 {
            let dashes: Vec<String> = widths.iter().map(|width| "-".repeat(width + 2)).collect();
            text += &format!("-{}-\r\n", dashes.join("+"));
        }
    }
    text
}
