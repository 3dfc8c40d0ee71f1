//! Runs steps side by side. Most of a step's time goes to one compiler, which keeps one core busy.

use std::fs::File;
use std::io;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use cargo_moc::cleanup::{self, Process, Scratch};
use cargo_moc::os;
use cargo_moc::voice::say;

use super::steps::Step;

/// More would only wait for each other's build folders.
const MOST_AT_ONCE: usize = 3;

struct Running {
    step: &'static Step,
    process: Process,
    started: Instant,
}

/// The first of `waiting` that needs nothing that `running` hold.
fn next(waiting: &[&Step], running: &[&Step]) -> Option<usize> {
    let is_held = |shared| running.iter().any(|step| step.holds.contains(shared));
    waiting.iter().position(|step| !step.holds.iter().any(is_held))
}

/// Runs each in a process of its own, and shows what it printed when it ends. It gives the names
/// of those that failed.
pub fn run(mut waiting: Vec<&'static Step>) -> Result<Vec<&'static str>> {
    let at_once = thread::available_parallelism().map_or(1, usize::from).min(MOST_AT_ONCE);
    let (logs, mut running, mut failed) = (Scratch::new()?, Vec::<Running>::new(), Vec::new());
    while !(waiting.is_empty() && running.is_empty()) {
        let steps: Vec<_> = running.iter().map(|running| running.step).collect();
        if let Some(index) = next(&waiting, &steps).filter(|_| running.len() < at_once) {
            let step = waiting.remove(index);
            say(format_args!("step {} started", step.name));
            let (mut command, log) =
                (Command::new(os::this_program()), File::create(logs.path().join(step.name))?);
            command.args(["test", step.name]).stdout(log.try_clone()?).stderr(log);
            let process = Process::spawn_group(&mut command)?;
            running.push(Running { step, process, started: Instant::now() });
            continue;
        }
        thread::sleep(Duration::from_millis(50));
        for index in (0..running.len()).rev() {
            let Some(status) = running[index].process.status()? else { continue };
            cleanup::yield_to_signal();
            let Running { step: Step { name, .. }, started, .. } = running.remove(index);
            io::copy(&mut File::open(logs.path().join(name))?, &mut io::stderr())?;
            let outcome = if status.success() { "passed" } else { "failed" };
            say(format_args!("step {name} {outcome} in {} s", started.elapsed().as_secs()));
            failed.extend((!status.success()).then_some(*name));
        }
    }
    Ok(failed)
}

#[cfg(test)]
mod tests {
    use super::super::steps::STEPS;
    use super::*;

    #[test]
    fn a_step_waits_only_for_what_another_holds() {
        let step = |name| STEPS.iter().find(|step| step.name == name).unwrap();
        let waiting = ["installed", "programs", "firmware", "unit"].map(step);
        assert_eq!(next(&waiting, &[]), Some(0));
        assert_eq!(next(&waiting, &[step("c")]), Some(2));
        assert_eq!(next(&waiting, &[step("tool")]), Some(3));
        assert_eq!(next(&waiting[..3], &[step("tool")]), None);
    }
}
