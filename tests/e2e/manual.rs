//! What holds the manual's pages together.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

fn in_checkout(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(file)
}

/// The anchors that GitHub gives the page's headings.
fn anchors(page: &str) -> Vec<String> {
    let (mut anchors, mut heading) = (Vec::new(), None::<String>);
    for event in Parser::new(page) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading = Some(String::new()),
            Event::Text(text) | Event::Code(text) => heading.iter_mut().for_each(|heading| heading.push_str(&text)),
            Event::End(TagEnd::Heading(_)) => anchors.extend(heading.take()),
            _ => {}
        }
    }
    let is_dropped = |c: char| !c.is_alphanumeric() && !"-_".contains(c);
    anchors.iter().map(|heading| heading.to_lowercase().replace(' ', "-").replace(is_dropped, "")).collect()
}

fn links(page: &str) -> Vec<String> {
    let targets = Parser::new_ext(page, Options::ENABLE_TABLES).filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url.into_string()),
        _ => None,
    });
    targets.filter(|target| !target.contains("://")).collect()
}

fn pages() -> Vec<PathBuf> {
    let files = fs::read_dir(in_checkout("docs")).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|file| file.extension().is_some_and(|extension| extension == "md")).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in pages().into_iter().chain(["README.md", "README.zh.md", "CHANGELOG.md"].map(in_checkout)) {
        for link in links(&fs::read_to_string(&page).unwrap()) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor = || anchors(&fs::read_to_string(&file).unwrap()).iter().any(|found| found == anchor);
            if !file.exists() || !(anchor.is_empty() || has_anchor()) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readmes_give_the_same_commands_and_lead_to_every_page() {
    let [english, chinese] = ["README.md", "README.zh.md"].map(|file| fs::read_to_string(in_checkout(file)).unwrap());
    let commands = |page: &str| -> Vec<String> {
        let lines = page.split("```").skip(1).step_by(2).flat_map(str::lines);
        lines
            .map(|line| line.split(" # ").flat_map(|code| code.split(" // ")).next().unwrap().trim().to_owned())
            .collect()
    };
    assert!(commands(&english).contains(&"castellan init".to_owned()));
    assert_eq!(commands(&english), commands(&chinese));

    let linked = [links(&english), links(&chinese)].concat();
    for page in pages() {
        assert!(linked.iter().any(|link| page.ends_with(link)), "no README leads to {}", page.display());
    }
}
