//! Runs steps side by side. Most of a step's time goes to one compiler, which keeps one core busy.

use std::fs::File;
use std::io;
use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use cargo_moc::cleanup::{self, Process, Scratch};
use cargo_moc::os;
use cargo_moc::voice::say;

use super::steps::{Folder, Step};
use crate::commands::build_folder;

/// One builds while the other runs what it has built. More would only wait.
const MOST_IN_A_FOLDER: usize = 2;

struct Running {
    step: &'static Step,
    process: Process,
    started: Instant,
}

/// The first of `waiting` that has room in its folder, and needs nothing that `running` hold.
fn next(waiting: &[&Step], running: &[&Step]) -> Option<usize> {
    let is_held = |shared| running.iter().any(|step| step.holds.contains(shared));
    let crowd = |folder| running.iter().filter(|step| step.folder == folder).count();
    let can_start =
        |step: &&Step| crowd(step.folder) < MOST_IN_A_FOLDER && !step.holds.iter().any(is_held);
    waiting.iter().position(can_start)
}

/// What runs one step, with its builds in its folder.
pub fn command(step: &Step, root: &Path) -> Result<Command> {
    let mut command = Command::new(os::this_program());
    command.args(["test", "--here", step.name]);
    if step.folder == Folder::Apart {
        let folder = build_folder(root)?.join("apart");
        // CMake's builds name a folder for their results, and get the rest from here too.
        command.envs([("CARGO_TARGET_DIR", &folder), ("CARGO_BUILD_BUILD_DIR", &folder)]);
    }
    Ok(command)
}

/// Runs each in a process of its own, and shows what it printed when it ends. It gives the names
/// of those that failed.
pub fn run(mut waiting: Vec<&'static Step>, root: &Path) -> Result<Vec<&'static str>> {
    // The one more makes up for those that wait for a download, a folder or a deadline.
    let at_once = thread::available_parallelism().map_or(1, usize::from) + 1;
    let (logs, mut running, mut failed) = (Scratch::new()?, Vec::<Running>::new(), Vec::new());
    while !(waiting.is_empty() && running.is_empty()) {
        let steps: Vec<_> = running.iter().map(|running| running.step).collect();
        if let Some(index) = next(&waiting, &steps).filter(|_| running.len() < at_once) {
            let step = waiting.remove(index);
            say(format_args!("step {} started", step.name));
            let (mut command, log) =
                (command(step, root)?, File::create(logs.path().join(step.name))?);
            command.stdout(log.try_clone()?).stderr(log);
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
    fn a_step_waits_only_for_its_folder_and_what_another_holds() {
        let step = |name| STEPS.iter().find(|step| step.name == name).unwrap();
        let waiting = ["installed", "programs", "firmware", "unit"].map(step);
        assert_eq!(next(&waiting, &[step("c")]), Some(0));
        assert_eq!(next(&waiting, &[step("tool")]), Some(1));
        assert_eq!(next(&waiting, &[step("c"), step("ucx")]), Some(2));
        assert_eq!(next(&waiting, &[step("c"), step("tool")]), Some(3));
        assert_eq!(next(&waiting[..3], &[step("c"), step("tool")]), None);
    }
}
