//! A progress bar on standard error, for a person who waits at a terminal.

use std::io::{IsTerminal, Write};

use castellan_actors::{Progress, ProgressFeed};

const WIDTH: usize = 30;

/// Runs `work` and shows a call's progress meanwhile. The bar is gone afterwards.
pub async fn showing<T>(mut steps: ProgressFeed, work: impl Future<Output = T>) -> T {
    if !std::io::stderr().is_terminal() {
        return work.await;
    }
    let (mut work, mut shown) = (std::pin::pin!(work), String::new());
    let result = loop {
        tokio::select! {
            biased;
            step = steps.next() => {
                shown = if step.total > 0 { bar(&step) } else { String::new() };
                // The cursor goes back, so that a question or a log line takes the bar's place.
                let _ = write!(std::io::stderr(), "{shown}\r");
            }
            result = &mut work => break result,
        }
    };
    if !shown.is_empty() {
        let _ = write!(std::io::stderr(), "\r{}\r", " ".repeat(shown.len()));
    }
    result
}

fn bar(&Progress { done, total, .. }: &Progress) -> String {
    let filled = "#".repeat(WIDTH * done.min(total) / total.max(1));
    format!("[{filled:-<WIDTH$}] {done}/{total} hosts")
}
