//! What the console answers and pushes. The page's `wire.ts` is generated from these types.
//!
//! Times are ISO 8601 in UTC, with milliseconds.

/// Makes each item JSON with camelCase names and, in tests, a TypeScript type.
macro_rules! wire_types {
    ($($item:item)*) => {$(
        #[derive(serde::Serialize)]
        #[cfg_attr(test, derive(ts_rs::TS))]
        #[serde(rename_all = "camelCase")]
        $item
    )*};
}

mod agents;
mod audit;
mod changes;
mod history;
mod live;
mod settings;
#[cfg(test)]
mod tests;

pub use self::agents::*;
pub use self::audit::*;
pub use self::changes::*;
pub use self::history::*;
pub use self::live::*;
pub use self::settings::*;
use super::error::Problem;

pub const DONE: Done = Done { ok: true };

wire_types! {
    pub struct Done {
        #[cfg_attr(test, ts(type = "true"))]
        ok: bool,
    }

    /// The body of every answer that is not 2xx.
    pub struct ApiError {
        #[cfg_attr(test, ts(type = "false"))]
        pub ok: bool,
        pub error: Problem,
        /// In English. It names the cause.
        pub message: String,
    }
}
