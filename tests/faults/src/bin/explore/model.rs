//! The programs within some bounds as a transition system. A step is one call or one poll.

use std::sync::Arc;
use std::task::Poll;

use moc_kernel::{Any, Rank, Tag};
use stateright::{Model, Property};

use crate::book::{Book, Entry, Status};
use crate::call::{self, Call, LARGE, NOW, Signal, Way};
use crate::chip::{Chip, Snapshot, TASKS};
use crate::rounds::Rounds;
use crate::verdict::{Verdict, require};

/// No short program makes this many stores, unless its ranks keep each other busy for ever.
const MOST_STORES: u32 = 500;

/// Every program that keeps within these is searched.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub name: &'static str,
    /// The kinds of call, and the most sends and receives that each rank makes.
    pub calls: &'static [Call],
    pub sends: [usize; 2],
    pub receives: [usize; 2],
    pub allowance: Allowance,
    /// How many messages rank 1 has had before. After five, envelopes are used again, the replies
    /// are about to start a new lap, and calls take their early returns.
    pub earlier: usize,
}

/// How often each of these may happen, at any step.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub struct Allowance {
    /// A cancel or a timeout.
    pub signals: u8,
    pub restarts: u8,
    /// A call of `progress` on a rank that has tasks.
    pub meddlings: u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Start { rank: usize, call: Call },
    Poll { task: usize, signal: Option<Signal> },
    Progress { rank: usize },
    Restart { rank: usize },
    Acknowledge { rank: usize },
}

#[derive(Clone, PartialEq, Hash)]
pub struct State {
    chip: Arc<Snapshot>,
    book: Book,
    left: Allowance,
    is_rung: [bool; 2],
    rounds: Rounds,
    pub verdict: Verdict,
}

impl State {
    fn tasks_of(&self, rank: usize) -> u8 {
        self.book.pending().filter(|(_, it)| it.rank == rank).map(|(task, _)| 1 << task).sum()
    }

    fn must_acknowledge(&self, rank: usize) -> bool {
        self.book.known[rank] != self.book.boots()
    }

    /// A rank with no task makes progress when it is rung.
    fn is_idly_rung(&self, rank: usize) -> bool {
        self.is_rung[rank] && self.tasks_of(rank) == 0
    }

    fn poll(&mut self, chip: &Chip, task: usize, signal: Option<Signal>) -> Verdict {
        self.rounds.note_poll(task);
        match chip.poll(task, self.book.entries[task].rank, signal) {
            Poll::Ready(outcome) => self.book.end(task, outcome, chip.take_bytes(task)),
            Poll::Pending => Ok(()),
        }
    }

    fn take(&mut self, chip: &Chip, step: Step) -> Verdict {
        match step {
            Step::Start { rank, call } => {
                let (task, boots) = (self.book.entries.len(), self.book.known[rank]);
                let sent = self.book.entries.iter().filter(|it| it.rank == rank && it.is_send());
                let (tag, status) = (sent.count() as u8, Status::Pending);
                self.book.entries.push(Entry {
                    rank,
                    call,
                    tag,
                    boots,
                    status,
                    is_signalled: false,
                    taker: None,
                });
                chip.spawn(task, rank, (call, tag));
                return self.poll(chip, task, None);
            }
            Step::Poll { task, signal } => {
                self.left.signals -= u8::from(signal.is_some());
                self.book.entries[task].is_signalled |= signal.is_some();
                return self.poll(chip, task, signal);
            }
            Step::Progress { rank } => {
                self.left.meddlings -= u8::from(!self.is_idly_rung(rank));
                chip.progress(rank);
            }
            Step::Restart { rank } => {
                self.left.restarts -= 1;
                self.book.known[rank][rank] += 1;
                for task in (0..TASKS)
                    .filter(|task| self.tasks_of(rank) >> task & 1 != 0)
                    .collect::<Vec<_>>()
                {
                    self.book.entries[task].status = Status::Unsure;
                    chip.take_bytes(task);
                }
                chip.boot(rank);
            }
            Step::Acknowledge { rank } => {
                self.book.known[rank] = self.book.boots();
                let kernel = chip.world(rank, "acknowledge").kernel();
                let acknowledged = kernel.acknowledge_restart(Rank::new(1 - rank as u8));
                return require(acknowledged.is_ok(), "a restart cannot be acknowledged");
            }
        }
        Ok(())
    }

    /// Takes in what the step has woken, and keeps the chip as it now is.
    fn settle(&mut self, chip: &Chip) {
        self.rounds.settle(chip.take_woken(), &[0, 1].map(|rank| self.tasks_of(rank)));
        self.is_rung = [0, 1].map(|rank| chip.is_rung(rank));
        self.chip = Arc::new(chip.snapshot());
    }

    /// If nothing is on its way, checks that nothing could move. That spoils `chip`.
    fn audit(&self, chip: &Chip) -> Verdict {
        if !self.rounds.is_idle() || (0..2).any(|rank| self.is_idly_rung(rank)) {
            return Ok(());
        }
        let stores = chip.stores();
        for (task, entry) in self.book.pending() {
            let is_still =
                chip.poll(task, entry.rank, None).is_pending() && chip.stores() == stores;
            require(is_still, "a wake-up is lost")?;
        }
        for rank in 0..2 {
            self.book.audit_flush(rank, chip.world(rank, ()).kernel().flush(NOW).is_ok())?;
        }
        if (0..2).any(|rank| self.must_acknowledge(rank)) {
            return Ok(());
        }
        self.book.audit_at_rest()?;
        if self.book.pending().next().is_some() {
            return Ok(());
        }
        let (mut book, mut bytes) = (self.book.clone(), [0; LARGE]);
        for rank in [0, 1].repeat(TASKS) {
            while chip.progress(0) | chip.progress(1) {}
            if let Ok(status) = chip.world(rank, ()).receive(Any, Any, &mut bytes, NOW) {
                book.deliver(TASKS, rank, (status.tag.value(), status.len), bytes)?;
            }
        }
        require(!book.is_owing(), "a message is lost")?;
        let is_free = |world: &crate::chip::World| {
            world.kernel().flush(NOW).is_ok() && call::has_all_tables(world)
        };
        require(
            is_free(chip.world(0, ())) && is_free(chip.world(1, ())),
            "a table has lost an entry",
        )
    }
}

impl Model for Bounds {
    type State = State;
    type Action = Step;

    fn init_states(&self) -> Vec<State> {
        let chip = Chip::load(None);
        for _ in 0..self.earlier {
            let sent = chip.world(0, ()).try_send(Rank::new(1), Tag::new(0), &[0u8]);
            let received = chip.world(1, ()).receive(Any, Any, &mut [0u8], NOW);
            sent.and(received).expect("nothing is in the way");
        }
        while chip.progress(0) | chip.progress(1) {}
        vec![State {
            chip: Arc::new(chip.snapshot()),
            book: Book::default(),
            left: self.allowance,
            is_rung: [false; 2],
            rounds: Rounds::default(),
            verdict: Ok(()),
        }]
    }

    fn actions(&self, state: &State, steps: &mut Vec<Step>) {
        for rank in 0..2 {
            for &call in self.calls {
                let is_send = matches!(call, Call::Send(..));
                let made = state
                    .book
                    .entries
                    .iter()
                    .filter(|it| (it.rank, it.is_send()) == (rank, is_send));
                let most = if is_send { self.sends } else { self.receives };
                steps.extend((made.count() < most[rank]).then_some(Step::Start { rank, call }));
            }
            let meddles = state.left.meddlings != 0 && state.tasks_of(rank) != 0;
            steps.extend((state.is_idly_rung(rank) || meddles).then_some(Step::Progress { rank }));
            steps.extend((state.left.restarts != 0).then_some(Step::Restart { rank }));
            steps.extend(state.must_acknowledge(rank).then_some(Step::Acknowledge { rank }));
        }
        for (task, entry) in state.book.pending() {
            steps.extend(state.rounds.is_due(task).then_some(Step::Poll { task, signal: None }));
            let is_request =
                matches!(entry.call, Call::Send(Way::Request, _) | Call::Receive(Way::Request, _));
            let signals = [Some(Signal::TimeOut), is_request.then_some(Signal::Cancel)];
            let signals =
                signals.into_iter().filter(|signal| signal.is_some() && state.left.signals != 0);
            steps.extend(signals.map(|signal| Step::Poll { task, signal }));
        }
    }

    fn next_state(&self, last: &State, step: Step) -> Option<State> {
        let (mut state, chip) = (last.clone(), Chip::load(Some(&last.chip)));
        let verdict = state
            .take(&chip, step)
            .and(require(chip.stores() < MOST_STORES, "it never comes to rest"));
        (0..2).for_each(|rank| chip.forget_if_idle(rank, &last.chip));
        state.settle(&chip);
        state.verdict = verdict.and_then(|()| state.audit(&chip));
        Some(state)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always("every promise is kept", |_, state: &State| state.verdict.is_ok())]
    }
}
