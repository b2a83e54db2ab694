//! The one way to run work that waits for a disk, or grows with its input, away from the runtime's only thread.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use tokio::sync::oneshot;
use tokio::task::JoinError;

/// Work in proportion to less input than this takes less time than a change of thread is worth.
pub const LARGE_BYTES: usize = 32 << 10;

/// Set once nobody waits for the result. Long work looks at it between steps, and returns anything at all.
#[derive(Debug, Default)]
pub struct Cancelled(AtomicBool);

impl Cancelled {
    pub fn is_set(&self) -> bool {
        self.0.load(Relaxed)
    }

    /// For work that reads or writes, and so can end with an error.
    pub fn check(&self) -> io::Result<()> {
        if self.is_set() { Err(io::Error::other("it was cancelled")) } else { Ok(()) }
    }
}

struct CancelOnDrop(Arc<Cancelled>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.0.store(true, Relaxed);
    }
}

/// Runs `work` on another thread. Dropping the future sets its flag, and its panic becomes the caller's.
pub async fn run<T: Send + 'static>(work: impl FnOnce(&Cancelled) -> T + Send + 'static) -> T {
    let (finish, finished) = oneshot::channel();
    // Boxed, so that tokio's task code is compiled once and not for every caller.
    run_boxed(Box::new(move |cancelled| {
        let _ = finish.send(work(cancelled));
    }))
    .await;
    match finished.await {
        Ok(result) => result,
        // The runtime is shutting down, and takes the caller with it.
        Err(_) => std::future::pending().await,
    }
}

async fn run_boxed(work: Box<dyn FnOnce(&Cancelled) + Send>) {
    let cancelled = Arc::new(Cancelled::default());
    let _guard = CancelOnDrop(cancelled.clone());
    let ended = tokio::task::spawn_blocking(move || work(&cancelled)).await;
    if let Err(Ok(panic)) = ended.map_err(JoinError::try_into_panic) {
        std::panic::resume_unwind(panic);
    }
}

/// The same for work that takes time in proportion to `bytes`. Little of it is done at once, without a change of thread.
pub async fn run_if_large<T: Send + 'static>(bytes: usize, work: impl FnOnce(&Cancelled) -> T + Send + 'static) -> T {
    if bytes < LARGE_BYTES { work(&Cancelled::default()) } else { run(work).await }
}

/// How many threads can compute at once and still leave a core to the runtime's thread and the shells.
pub fn spare_cores() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    (*CORES - 1).max(1)
}

/// For each thread of the pool, so that many of them at work leave the runtime's thread its turn on the processor.
pub fn lower_priority() {
    // Elsewhere this would apply to the whole process.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(10);
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    #[tokio::test]
    async fn work_learns_that_its_future_was_dropped() {
        let ((start, started), (stop, stopped)) = (oneshot::channel(), oneshot::channel());
        let work = super::run(move |cancelled| {
            start.send(cancelled.is_set()).unwrap();
            while !cancelled.is_set() {
                std::thread::yield_now();
            }
            stop.send(()).unwrap();
        });
        tokio::select! {
            () = work => panic!("it ended while it was awaited"),
            was_set = started => assert!(!was_set.unwrap()),
        }
        stopped.await.unwrap();
    }
}
