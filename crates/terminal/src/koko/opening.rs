//! The terminals to ask for, so that KoKo shows a menu of text.
//!
//! v5 starts in a full-screen interface. Its key for text mode would be stored as the user's preference, so it is never
//! pressed. Instead a terminal is asked for on which that interface cannot run, which is stored nowhere.

/// PTY width for the menu. KoKo pads every row to it, so more would only cost bytes.
pub const MENU_COLUMNS: u16 = 300;
/// PTY height for the menu. By default a page holds eight rows fewer, and v5 counts at most 200.
pub const MENU_ROWS: u16 = 1000;
/// One row fewer than the full-screen interface needs.
const LOW_ROWS: u16 = 23;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Opening {
    /// For v2 to v4, and for a user of v5 who prefers text mode.
    #[default]
    Usual,
    /// KoKo decides only once, so the window may grow as soon as the menu is there.
    LowWindow,
    /// For builds of v5 that ignore the window. It is last, because the asset's shell gets the type too.
    OtherType,
}

impl Opening {
    /// This one, and then the others in their own order.
    pub fn and_the_rest(self) -> impl Iterator<Item = Self> {
        let all = [Self::Usual, Self::LowWindow, Self::OtherType];
        [self].into_iter().chain(all.into_iter().filter(move |other| *other != self))
    }

    pub fn rows(self) -> u16 {
        if self == Self::LowWindow { LOW_ROWS } else { MENU_ROWS }
    }

    /// `xterm-xfree86` is unknown to KoKo's screen library, but is in the base terminfo set of Linux distributions.
    /// `dumb` would do for KoKo, and would change how the asset's line editor echoes.
    pub fn terminal_type(self) -> &'static str {
        if self == Self::OtherType { "xterm-xfree86" } else { "xterm" }
    }
}
