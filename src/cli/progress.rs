//! A progress bar on standard error, for a person who waits at a terminal.

use std::io::{IsTerminal, Write};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use castellan_actors::{Progress, ProgressFeed};

const WIDTH: usize = 30;

/// The length of the bar that is on the screen.
static SHOWN: AtomicUsize = AtomicUsize::new(0);

/// Runs `work` and shows a call's progress meanwhile. The bar is gone afterwards.
pub async fn showing<T>(mut steps: ProgressFeed, work: impl Future<Output = T>) -> T {
    if !std::io::stderr().is_terminal() {
        return work.await;
    }
    let mut work = std::pin::pin!(work);
    let result = loop {
        tokio::select! {
            biased;
            step = steps.next() => {
                let shown = if step.total > 0 { bar(&step) } else { String::new() };
                // The cursor goes back, so that a log line takes the bar's place.
                let _ = write!(std::io::stderr(), "{shown}\r");
                SHOWN.fetch_max(shown.len(), Relaxed);
            }
            result = &mut work => break result,
        }
    };
    erase();
    result
}

/// For a question, whose first line may be shorter than the bar.
pub fn erase() {
    if let length @ 1.. = SHOWN.swap(0, Relaxed) {
        let _ = write!(std::io::stderr(), "\r{}\r", " ".repeat(length));
    }
}

fn bar(&Progress { done, total, .. }: &Progress) -> String {
    let filled = "#".repeat(WIDTH * done.min(total) / total.max(1));
    format!("[{filled:-<WIDTH$}] {done}/{total} hosts")
}
