//! The system user as whom this process runs.

use std::sync::LazyLock;

static NAME: LazyLock<String> = LazyLock::new(look_up);

pub fn name() -> &'static str {
    &NAME
}

/// From the user database, since anybody can set a variable.
#[cfg(unix)]
fn look_up() -> String {
    let name = uzers::get_current_username().map(|name| name.to_string_lossy().into_owned());
    name.unwrap_or_else(|| format!("uid {}", uzers::get_current_uid()))
}

#[cfg(windows)]
fn look_up() -> String {
    crate::windows::security::user_name().unwrap_or_default()
}
