//! Shares a step's work among threads that spin and do not sleep.
//!
//! A step has about 600 short parallel sections. A thread that sleeps between them wakes too late
//! to help. That is worst in a virtual machine, where the host gives an idle core to other guests.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use rayon::{ThreadPool, Yield};

/// Row-wise work on fewer rows than this takes less time than sharing it out.
pub(super) const ROWS_PER_TASK: usize = 8;
/// How long a thread spins, which is longer than a task takes. After that, the thread that it waits
/// for probably needs this core.
const SPIN_LIMIT: Duration = Duration::from_millis(1);
/// How long a worker spins without finding work before it stops. A worker that waits inside a task
/// can pick up the spinning job, and the step then waits for that task. Without this limit that
/// would be a deadlock.
const IDLE_LIMIT: Duration = Duration::from_millis(50);

/// Runs `work` in the pool. Until it is done, the pool's other threads spin, so that they take the
/// tasks of [`for_each`] at once.
pub(super) fn with_spinning_workers(pool: &ThreadPool, work: impl FnOnce() + Send) {
    /// Sets the flag even if the work panics.
    struct Done<'a>(&'a AtomicBool);
    impl Drop for Done<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }

    let is_done = &AtomicBool::new(false);
    pool.scope(|scope| {
        let (leader, _done) = (rayon::current_thread_index(), Done(is_done));
        scope.spawn_broadcast(move |_, worker| {
            let is_done_or_ran_task =
                || is_done.load(Relaxed) || rayon::yield_now() == Some(Yield::Executed);
            while Some(worker.index()) != leader
                && !is_done.load(Relaxed)
                && spin_then_yield(is_done_or_ran_task)
            {}
        });
        work();
    });
}

/// Runs `work` on each task in parallel. Each thread begins with its own run of the tasks, and then
/// steals from the end of the other threads' runs. So from one section to the next, the same rows
/// mostly stay in the same core's cache.
pub(super) fn for_each<T: Send>(
    mut tasks: impl ExactSizeIterator<Item = T>,
    work: impl Fn(T) + Sync,
) {
    let (count, threads) = (tasks.len(), tasks.len().min(rayon::current_num_threads()));
    let run = |thread| {
        let len = count * (thread + 1) / threads - count * thread / threads;
        CachePadded::new(Mutex::new(VecDeque::from_iter(tasks.by_ref().take(len))))
    };
    let (runs, busy) = (Vec::from_iter((0..threads).map(run)), AtomicUsize::new(0));
    let run_tasks = || {
        let own = rayon::current_thread_index().unwrap_or(0);
        for offset in 0..threads {
            let take = if offset == 0 { VecDeque::pop_front } else { VecDeque::pop_back };
            let run = &runs[(own + offset) % threads];
            std::iter::from_fn(|| take(&mut run.lock().expect("no holder panics"))).for_each(&work);
        }
    };
    rayon::in_place_scope(|scope| {
        for _ in 1..threads {
            scope.spawn(|_| {
                busy.fetch_add(1, Relaxed);
                run_tasks();
                busy.fetch_sub(1, Release);
            });
        }
        run_tasks();
        // The scope would wait for the workers too, but it would sleep.
        spin(|| busy.load(Acquire) == 0);
    });
}

/// Divides a matrix into strips of columns, each a list of rows, which threads can write at once.
pub(super) fn column_strips(
    matrix: &mut [f32],
    width: usize,
    strip_width: usize,
) -> Vec<Vec<&mut [f32]>> {
    let rows = matrix.len() / width;
    let mut strips: Vec<_> =
        (0..width.div_ceil(strip_width)).map(|_| Vec::with_capacity(rows)).collect();
    for row in matrix.chunks_exact_mut(width) {
        strips
            .iter_mut()
            .zip(row.chunks_mut(strip_width))
            .for_each(|(strip, part)| strip.push(part));
    }
    strips
}

/// Waits for `is_over`, and returns whether it became true within [`IDLE_LIMIT`].
fn spin_then_yield(is_over: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    let mut is_done = spin(&is_over);
    while !is_done && start.elapsed() < IDLE_LIMIT {
        std::thread::yield_now();
        is_done = is_over();
    }
    is_done
}

/// Spins on `is_over`, and returns whether it became true within [`SPIN_LIMIT`].
fn spin(is_over: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !is_over() {
        if start.elapsed() > SPIN_LIMIT {
            return false;
        }
        std::hint::spin_loop();
    }
    true
}
