//! What the Changes tab shows.

use crate::changes::summary::Summary;

wire_types! {
    pub struct Changes {
        /// Of every process that shares the data directory, newest first.
        pub changes: Vec<Summary>,
        /// A higher `limit` would give more.
        pub has_more: bool,
        pub undos: Vec<Undo>,
    }

    /// The latest undo of a change that was asked for in this instance's console.
    #[derive(Clone)]
    pub struct Undo {
        pub change_id: String,
        /// Null while it is planned, waits for its approval, or runs.
        pub result: Option<UndoResult>,
    }

    #[derive(Clone)]
    pub struct UndoResult {
        pub ok: bool,
        /// In English, as the tool `undo` gives it.
        pub text: String,
    }
}
