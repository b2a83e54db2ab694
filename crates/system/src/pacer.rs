//! Spreads a burst of short work over the runtime's one thread, so that other work gets in between.

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::Mutex;

/// Clones share one queue.
#[derive(Clone, Default)]
pub struct Pacer(Arc<Mutex<()>>);

impl Pacer {
    /// Lets callers go on one at a time, in the order they came. Before each, the runtime runs what is ready and looks
    /// at its sockets.
    pub async fn wait(&self) {
        let _first_in_queue = self.0.lock().await;
        tokio::task::yield_now().await;
    }

    /// For work that keeps the thread for milliseconds. The next in the queue waits three times as long as it took.
    pub async fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        let first_in_queue = self.0.clone().lock_owned().await;
        let began = Instant::now();
        let result = work();
        let pause = tokio::time::sleep(began.elapsed() * 3);
        tokio::spawn(async move {
            pause.await;
            drop(first_in_queue);
        });
        result
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::sync::mpsc;

    use super::*;

    #[tokio::test]
    async fn a_burst_keeps_its_order_and_lets_later_work_pass() {
        let (pacer, (done, mut finished)) = (Pacer::default(), mpsc::unbounded_channel());
        for number in 0..100 {
            let (pacer, done) = (pacer.clone(), done.clone());
            tokio::spawn(async move {
                pacer.wait().await;
                done.send(Some(number)).unwrap();
            });
        }
        let mut order = vec![finished.recv().await.unwrap()];
        tokio::spawn(async move { done.send(None).unwrap() });
        while let Some(next) = finished.recv().await {
            order.push(next);
        }
        assert!(order.iter().flatten().copied().eq(0..100));
        assert!(order[..5].contains(&None), "{order:?}");
    }

    #[tokio::test(start_paused = true)]
    async fn slow_work_is_answered_at_once_and_holds_back_the_next() {
        let (pacer, began) = (Pacer::default(), tokio::time::Instant::now());
        pacer.run(|| std::thread::sleep(Duration::from_millis(2))).await;
        assert_eq!(began.elapsed(), Duration::ZERO);
        assert!(pacer.run(|| began.elapsed()).await >= Duration::from_millis(6));
    }
}
