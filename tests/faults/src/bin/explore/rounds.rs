//! Fair executors: a task that is woken during a round is polled in the next.

/// A bit for each task that is due, of all ranks together.
#[derive(Clone, Copy, Default, PartialEq, Hash)]
pub struct Rounds {
    this: u8,
    next: u8,
}

impl Rounds {
    pub fn is_due(self, task: usize) -> bool {
        self.this >> task & 1 != 0
    }

    pub fn is_idle(self) -> bool {
        self.this == 0
    }

    pub fn note_poll(&mut self, task: usize) {
        self.this &= !(1 << task);
    }

    /// Takes in what a step has woken, given the tasks that each rank still has.
    pub fn settle(&mut self, woken: u8, tasks_by_rank: &[u8]) {
        let pending: u8 = tasks_by_rank.iter().sum();
        self.next = (self.next | woken & !self.this) & pending;
        self.this &= pending;
        for tasks in tasks_by_rank {
            if self.this & tasks == 0 {
                self.this |= self.next & tasks;
                self.next &= !tasks;
            }
        }
    }
}
