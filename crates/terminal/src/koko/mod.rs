//! The dialogue with KoKo, JumpServer's SSH front end (v2 to v5, any language), with no I/O and no clock.
//!
//! KoKo logs in on any bare text with a single substring hit, so [`Menu`] never types a target as such. It learns
//! from the banner which search cannot log in, sends the number of the one row that matches exactly, and checks the
//! address that KoKo announces on entry. [`filter`] reads what KoKo says once inside an asset.

mod asset;
mod banner;
mod entry;
pub mod filter;
mod lines;
mod lookup;
mod menu;
mod opening;
mod pages;
mod table;
#[cfg(test)]
mod tests;
mod text_mode;
mod texts;
mod watch;

pub use asset::{Account, ApiFields, Asset, fold_name};
pub use banner::{Foreign, MenuKind};
pub use lookup::{Hit, Lookup};
pub use menu::Menu;
pub use opening::{MENU_COLUMNS, MENU_ROWS, Opening};
pub use watch::Blind;
pub(crate) use watch::Watch;

/// What the owner of the channel must do next.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Write these bytes in one piece. After [`Menu::answer`] they may be a password.
    Send(Vec<u8>),
    Event(Event),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// The main menu is waiting, after the banner.
    Ready(MenuKind),
    Listed(Listing),
    Found(Asset),
    /// KoKo waits for [`Menu::choose_account`].
    AccountChoice(Vec<Account>),
    /// The channel now belongs to the asset, whose first output is `rest`.
    Entered {
        username: String,
        address: String,
        rest: Vec<u8>,
    },
    /// KoKo waits for [`Menu::answer`].
    Question(Question),
    /// [`Menu::is_idle`] tells whether the menu can still be used. If not, close the channel.
    Failed(Failure),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Listing {
    pub assets: Vec<Asset>,
    pub reported_total: Option<usize>,
    /// Whether as many assets were read as KoKo reported.
    pub complete: bool,
    /// The screens without colour or padding, up to 16,384 characters.
    pub raw_text: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Question {
    Username,
    Password {
        prompt: String,
    },
    /// `y` opens a ticket and waits for its reviewer; anything else returns to the menu.
    LoginReview,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    /// A new channel shows something else than a known menu. Nothing was typed.
    NoMenu {
        seen: Foreign,
        screen: String,
    },
    NotFound {
        similar: Vec<Asset>,
    },
    /// Several rows match.
    Ambiguous(Vec<Asset>),
    /// These rows might match, but KoKo shows at least one of them with its middle cut out.
    Cut(Vec<Asset>),
    /// Why the target cannot be searched for. Nothing was typed.
    InvalidTarget(String),
    Unreachable {
        line: String,
    },
    /// Any other failure to enter, including those that KoKo does not explain.
    Refused {
        line: String,
    },
    NoSshProtocol,
    /// KoKo entered an address other than the row's.
    WrongAddress {
        expected: String,
        actual: String,
    },
    Unreadable {
        reason: String,
    },
    /// KoKo is closing the channel because the menu was left idle.
    Closed {
        line: String,
    },
}

/// The menu is not waiting for this input. Nothing was sent and nothing changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the bastion's menu is not waiting for this input")]
pub struct NotReady;
