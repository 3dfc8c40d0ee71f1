//! An executor with no timer, which polls a task only when it has been woken.

use std::pin::Pin;

use moc_hal::{Deadline, Doorbell};
use moc_sim::Core;

/// Something for [`run_tasks`] to run.
pub type Task<'a> = Pin<Box<dyn Future<Output = ()> + 'a>>;

/// Runs `tasks` to their ends. Each is dropped after its number of polls, and all at the deadline.
pub fn run_tasks(core: Core, tasks: Vec<(Task<'_>, usize)>, deadline: Deadline) {
    let mut tasks =
        Vec::from_iter(tasks.into_iter().map(|(task, polls)| (moc_sim::Task::new(task), polls)));
    loop {
        tasks.retain_mut(|(task, polls_left)| {
            task.poll().is_none_or(|polled| {
                *polls_left -= 1;
                polled.is_pending() && *polls_left > 0
            })
        });
        if tasks.is_empty() || deadline.has_passed(&core) {
            return;
        }
        if !tasks.iter().any(|(task, _)| task.is_due()) {
            core.sleep(deadline);
        }
    }
}
