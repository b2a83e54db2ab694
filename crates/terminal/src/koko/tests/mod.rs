mod banners;
mod bastion;
mod captures;
mod entering;
mod filter;
mod finding;
mod languages;
mod text_mode;

use std::path::PathBuf;

use super::*;

/// Read sizes that every recorded or written screen is replayed with.
const CUTS: [usize; 6] = [1, 2, 3, 7, 61, usize::MAX];

fn reference_dir() -> PathBuf {
    std::env::var_os("CASTELLAN_REFERENCE_DIR").unwrap().into()
}

fn asset(name: &str, address: &str) -> Asset {
    Asset {
        api: None,
        name: name.into(),
        address: address.into(),
        platform: Some("Linux".into()),
        node: Some("Default".into()),
        comment: None,
    }
}

/// Any name with a cut fits itself, and no other name does.
fn name_is_cut(asset: &Asset) -> bool {
    super::asset::could_be_cut_from(&asset.name, &asset.name)
}

fn resumed() -> Menu {
    Menu::resumed(MenuKind::V3OrV4)
}

fn sent(line: &str) -> Vec<Effect> {
    vec![Effect::Send(format!("{line}\r").into_bytes())]
}

fn event(event: Event) -> Vec<Effect> {
    vec![Effect::Event(event)]
}

fn failed(failure: Failure) -> Vec<Effect> {
    event(Event::Failed(failure))
}

fn entered(username: &str, address: &str, rest: &str) -> Vec<Effect> {
    event(Event::Entered { username: username.into(), address: address.into(), rest: rest.into() })
}

/// Feeds `text` in reads of `size`. Reads after the entry go to the asset's output, as the channel's owner would do.
fn feed(menu: &mut Menu, text: &str, size: usize) -> Vec<Effect> {
    let mut effects = Vec::new();
    for read in text.as_bytes().chunks(size) {
        match effects.last_mut() {
            Some(Effect::Event(Event::Entered { rest, .. })) => rest.extend(read),
            _ => effects.extend(menu.feed(read)),
        }
    }
    effects
}

/// A menu that has sent the row number of an asset at `address`, and seen its echo.
fn entering(address: &str) -> Menu {
    let mut bastion = bastion::Bastion::with(&[("host", address)]);
    let mut menu = resumed();
    assert_eq!(bastion.find(&mut menu, "host"), Event::Found(asset("host", address)));
    assert_eq!(menu.enter(&asset("host", address)), Ok(sent("1")));
    assert_eq!(menu.feed(b"1\r\n"), []);
    menu
}

/// Checks what `screen` leads to, for every read size, and returns the menu as it was left.
#[track_caller]
fn check(start: impl Fn() -> Menu, screen: &str, expected: &[Effect]) -> Menu {
    let replay = |size| {
        let mut menu = start();
        assert_eq!(feed(&mut menu, screen, size), expected, "in reads of {size}: {screen:?}");
        menu
    };
    CUTS.map(replay).into_iter().next().unwrap()
}
