//! Runs the commands of docs/incident.md, and holds both languages' pages to what they print.
//!
//! An `sh` block must only succeed. A `console` block is one command after `$ ` and then its screen. A `text` block is an
//! agent's call after `agent> ` and then its answer. `CASTELLAN_UPDATE_DOCS=1` rewrites the screens and answers.

use std::path::Path;

use regex_automata::meta::Regex;

use super::{call, serve};
use crate::support::at_terminal;
use crate::support::{Client, Home, patiently};

const PAGES: [&str; 2] = ["incident.md", "incident.zh.md"];
const FENCE: &str = "\n```";
/// `logs` has one more of these when the incident spans midnight.
const DAY_HEADING: &str = r"\n-- \d{4}-\d\d-\d\d.* --";
/// What differs from run to run, besides ids.
const VARYING: &str =
    r"\d{4}-\d\d-\d\d|\d\d-\d\d |\d\d:\d\d(:\d\d(\.\d+)?)?|\d+(\.\d+)? ?(ms|s|min)\b|(process|pid) \d+";

fn replace(text: &str, pattern: &str, mut with: impl FnMut(&str) -> String) -> String {
    let (mut replaced, mut done) = (String::new(), 0);
    for found in Regex::new(pattern).unwrap().find_iter(text) {
        replaced.extend([&text[done..found.start()], &with(&text[found.range()])]);
        done = found.end();
    }
    replaced + &text[done..]
}

/// Prose and blocks in turn. A block starts with its language.
fn pieces(page: &str) -> Vec<String> {
    page.split(FENCE).map(str::to_owned).collect()
}

fn blocks(pieces: &[String]) -> Vec<&String> {
    pieces.iter().skip(1).step_by(2).collect()
}

/// The reader of the page.
struct Reader {
    home: Home,
    /// The shell functions that the page has defined.
    functions: String,
    agent: Option<Client>,
    /// Each id of this run, and the one that stands for it on the page.
    ids: Vec<(String, String)>,
}

impl Reader {
    async fn shell(&self, script: &str) -> String {
        let program = Path::new(env!("CARGO_BIN_EXE_castellan"));
        let mut bash = self.home.program("bash", &["-ec", &format!("{}\n{script}", self.functions)]);
        bash.env("PATH", format!("{}:/usr/bin:/bin", program.parent().unwrap().display()));
        let output = patiently(script, bash.output()).await.unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// What a command passes to `castellan`, as a real shell reads it.
    async fn arguments(&self, command: &str) -> Vec<String> {
        let printed = self.shell(&format!("castellan() {{ printf '%s\\0' \"$@\"; }}\n{command}")).await;
        printed.split_terminator('\0').map(str::to_owned).collect()
    }

    /// Gives the block as it should be.
    async fn follow(&mut self, block: &str) -> String {
        let (language, body) = block.split_once('\n').unwrap();
        if language == "sh" {
            self.shell(body).await;
            self.functions.extend(body.lines().filter(|line| line.contains("() {")).flat_map(|line| [line, "\n"]));
            return block.to_owned();
        }
        let is_whole = |text: &&str| {
            text.matches('{').count() == text.matches('}').count() && text.matches('\'').count().is_multiple_of(2)
        };
        let ends = body.match_indices('\n').map(|(at, _)| at).chain([body.len()]);
        let written = ends.map(|end| &body[..end]).find(is_whole).unwrap();
        let command = self.ids.iter().fold(written.to_owned(), |command, (real, shown)| command.replace(shown, real));
        let printed = match (language, command.split_once(' ').unwrap()) {
            ("console", ("$", command)) => self.type_in(command, body.matches("Approve?").count()).await,
            ("text", ("agent>", request)) => self.ask_agent(request).await,
            _ => panic!("the test cannot follow this block: {block}"),
        };
        format!("{language}\n{written}\n{}", self.as_on_the_page(&printed))
    }

    async fn type_in(&self, command: &str, approvals: usize) -> String {
        let (command, lines) = command.split_once(" | head -n ").unwrap_or((command, ""));
        let arguments = self.arguments(command).await;
        let arguments = Vec::from_iter(arguments.iter().map(String::as_str));
        let (_, screen) = at_terminal(&self.home, &arguments, "Approve?", &vec!["y"; approvals]).await;
        let lines = screen.lines().take(lines.parse().unwrap_or(usize::MAX));
        // A progress bar is overwritten by what follows it.
        Vec::from_iter(lines.map(|line| line.rsplit('\r').next().unwrap())).join("\n")
    }

    async fn ask_agent(&mut self, request: &str) -> String {
        if self.agent.is_none() {
            let flags = self.arguments("shop").await;
            self.agent = Some(serve(&self.home, &Vec::from_iter(flags.iter().map(String::as_str))).await);
        }
        let (tool, arguments) = request.split_once(' ').unwrap();
        call(self.agent.as_ref().unwrap(), tool, serde_json::from_str(arguments).unwrap()).await.text
    }

    fn as_on_the_page(&mut self, printed: &str) -> String {
        let printed = printed.replace(self.home.path("").to_str().unwrap(), "/home/you/");
        let printed = replace(&printed, &format!(r"by {0}\b|by `{0}`", castellan_system::user::name()), |found| {
            found.replace(castellan_system::user::name(), "you")
        });
        let printed = replace(&printed, r"\b[a-z]{3,5}_[0-9a-fA-F]{6,}\b", |id| {
            if self.ids.iter().all(|(real, _)| real != id) {
                let digits = format!("{:032X}", u128::MAX / 97 * (self.ids.len() as u128 + 7));
                let (prefix, random) = id.split_once('_').unwrap();
                let digits = if prefix == "chg" { digits.to_lowercase() } else { digits };
                self.ids.push((id.to_owned(), format!("{prefix}_{}", &digits[..random.len()])));
            }
            self.ids.iter().find(|(real, _)| real == id).unwrap().1.clone()
        });
        Vec::from_iter(printed.trim_end().lines().map(str::trim_end)).join("\n")
    }
}

#[tokio::test]
async fn the_worked_incident_prints_what_both_pages_show() {
    let paths = PAGES.map(|name| Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(name));
    let mut pages = paths.each_ref().map(|path| pieces(&std::fs::read_to_string(path).unwrap()));
    let mut reader = Reader { home: Home::empty(), functions: String::new(), agent: None, ids: Vec::new() };
    reader.home.env.push(("NO_COLOR".to_owned(), "1".to_owned()));
    let mut seen = Vec::new();
    for block in blocks(&pages[0]) {
        seen.push(reader.follow(block).await);
    }
    assert!(reader.agent.is_some() && seen.len() > 10, "the page's commands were not found");

    if std::env::var_os("CASTELLAN_UPDATE_DOCS").is_some() {
        for (page, path) in pages.iter_mut().zip(&paths) {
            assert_eq!(blocks(page).len(), seen.len(), "{} lacks a block, or has one too many", path.display());
            page.iter_mut().skip(1).step_by(2).zip(&seen).for_each(|(block, seen)| block.clone_from(seen));
            std::fs::write(path, page.join(FENCE)).unwrap();
        }
    }
    let steady = |block: &str| {
        replace(&replace(block, DAY_HEADING, |_| String::new()), &format!("(({VARYING}) ?)+"), |_| "…".to_owned())
    };
    for (shown, seen) in blocks(&pages[0]).into_iter().zip(&seen) {
        assert!(
            steady(shown) == steady(seen),
            "the page shows\n{shown}\n\nand it printed\n{seen}\n\nCASTELLAN_UPDATE_DOCS=1 updates it"
        );
    }
    assert_eq!(blocks(&pages[0]), blocks(&pages[1]), "the two pages differ in a command or its output");
}
