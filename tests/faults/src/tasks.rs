//! An executor with no timer, which polls a task only when it has been woken.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Wake, Waker};

use moc_hal::{Deadline, Doorbell};
use moc_sim::Core;

/// Something for [`run_tasks`] to run.
pub type Task<'a> = Pin<Box<dyn Future<Output = ()> + 'a>>;

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

/// Runs `tasks` to their ends. Each is dropped after its number of polls, and all at the deadline.
pub fn run_tasks(core: Core, tasks: Vec<(Task<'_>, usize)>, deadline: Deadline) {
    let woken = || Arc::new(Woken(AtomicBool::new(true)));
    let mut tasks: Vec<_> = tasks.into_iter().map(|(task, polls)| (task, polls, woken())).collect();
    loop {
        tasks.retain_mut(|(task, polls_left, woken)| {
            if !woken.0.swap(false, Relaxed) {
                return true;
            }
            *polls_left -= 1;
            let waker = Waker::from(woken.clone());
            task.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() && *polls_left > 0
        });
        if tasks.is_empty() || deadline.has_passed(&core) {
            return;
        }
        if !tasks.iter().any(|(.., woken)| woken.0.load(Relaxed)) {
            core.sleep(deadline);
        }
    }
}
