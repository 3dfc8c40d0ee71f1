//! How far the check for lost wake-ups has come.

/// A rank that is running on the extra ring.
#[derive(Debug)]
pub(super) struct Probe {
    /// It is in a wait or a poll that had found nothing to do.
    pub(super) is_looking_again: bool,
    pub(super) steps_left: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Probing {
    pub(super) running: Option<Probe>,
    /// The count of steps at which the chip was last quiet, and the next rank to ring then.
    pub(super) quiet_at: u64,
    pub(super) next: usize,
    /// A fault has changed shared memory with no ring.
    pub(super) is_excused: bool,
}

impl Probing {
    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    /// Counts a step, and says whether it is one of a probe's, which take no time.
    pub fn takes_step(&mut self) -> bool {
        self.running.take_if(|probe| probe.steps_left == 0);
        self.running.as_mut().map(|probe| probe.steps_left -= 1).is_some()
    }

    /// Ends the probe, and says whether there was one.
    pub fn end(&mut self) -> bool {
        self.running.take().is_some()
    }

    pub fn excuse(&mut self) {
        self.is_excused = true;
    }

    /// Notes that the running rank is about to ring. Outside a look, that is the program's own work.
    pub fn note_ring(&mut self) {
        self.running.take_if(|probe| !probe.is_looking_again);
    }

    /// Fails if the running rank has `done` something that it could have done before it slept.
    pub fn note_change(&mut self, done: &str) -> Result<(), String> {
        match self.running.take() {
            Some(Probe { is_looking_again: true, .. }) => Err(format!(
                "lost a wake-up: nothing was about to ring it, yet an extra ring {done}"
            )),
            _ => Ok(()),
        }
    }
}
