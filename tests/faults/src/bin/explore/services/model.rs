//! The programs within some bounds as a transition system. A step is one call, poll or interrupt.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use moc_kernel::{PeerState, Rank};
use stateright::{Model, Property};

use super::call::{Call, Outcome, Service, Signal};
use super::chip::{Chip, RANKS, Snapshot, TASKS};
use super::facts::{Facts, Phase, Scene, Task};
use super::{Bounds, calls, channel, crashes, latest, log, stream, watch};
use crate::rounds::Rounds;
use crate::verdict::{Verdict, require};

/// No short program takes this many steps, unless a task spins or ranks keep each other busy.
const MOST_STEPS: u8 = 200;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Boot { rank: usize },
    Declare { rank: usize },
    Reset { rank: usize },
    Answer { rank: usize },
    Start { rank: usize, call: Call },
    Poll { task: usize, signal: Option<Signal> },
}

/// The steps that led to a state. States that differ only in that are the same.
#[derive(Clone, Copy)]
struct Depth(u8);

impl PartialEq for Depth {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Hash for Depth {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

#[derive(Clone, PartialEq, Hash)]
enum Book {
    Channel(channel::Book),
    Calls(calls::Book),
    Value(latest::Book),
    Supervision(watch::Book),
    Stream(stream::Book),
    Log(log::Book),
    Crashes(crashes::Book),
}

#[derive(Clone, PartialEq, Hash)]
pub struct State {
    chip: Arc<Snapshot>,
    facts: Facts,
    tasks: [Option<Task>; TASKS],
    book: Book,
    made: [u8; RANKS],
    timeouts: u8,
    must_answer: [bool; RANKS],
    rounds: Rounds,
    depth: Depth,
    pub verdict: Verdict,
}

impl Bounds {
    fn scene<'a>(&self, facts: &'a Facts, tasks: &'a [Option<Task>]) -> Scene<'a> {
        Scene { facts, tasks }
    }
}

impl State {
    fn pending(&self) -> impl Iterator<Item = (usize, Task)> + use<> {
        self.tasks.into_iter().enumerate().filter_map(|(number, task)| Some((number, task?)))
    }

    fn tasks_of(&self, rank: usize) -> u8 {
        self.pending().filter(|(_, task)| task.rank == rank).map(|(number, _)| 1 << number).sum()
    }

    fn enter(&mut self, bounds: &Bounds, rank: usize, phase: Phase) {
        let facts = &mut self.facts;
        (facts.phases[rank], facts.is_known) = (phase, false);
        let is_providing = phase == Phase::Running && bounds.ranks[rank].is_provider;
        facts.providers = facts.providers & !(1 << rank) | u8::from(is_providing) << rank;
    }

    fn take(&mut self, bounds: &Bounds, chip: &Chip, step: Step) -> Verdict {
        match step {
            Step::Boot { rank } => {
                chip.boot(rank);
                self.enter(bounds, rank, Phase::Booted);
                if !bounds.is_cold {
                    return self.take(bounds, chip, Step::Declare { rank });
                }
            }
            Step::Declare { rank } => {
                chip.declare(rank, bounds.service, bounds.ranks[rank].is_provider);
                self.enter(bounds, rank, Phase::Running);
            }
            Step::Reset { rank } => self.reset(bounds, chip, rank),
            Step::Answer { rank } => chip.answer(rank),
            Step::Start { rank, call } => {
                let number = self.tasks.iter().position(Option::is_none).expect("one is free");
                let (id, began) = (16 * rank as u8 + self.made[rank], self.facts);
                let task = Task { rank, call, id, began, is_timed_out: false, held: None };
                let scene = bounds.scene(&self.facts, &self.tasks);
                if let Book::Calls(book) = &mut self.book {
                    book.note_start(scene, &task);
                }
                self.made[rank] += 1;
                self.tasks[number] = Some(task);
                chip.spawn(number, rank, bounds, (call, id));
                return self.poll(bounds, chip, number, None);
            }
            Step::Poll { task, signal } => {
                let verdict = self.poll(bounds, chip, task, signal);
                if self.tasks[task].is_some() {
                    chip.forget_if_idle(task, &self.chip);
                }
                return verdict;
            }
        }
        Ok(())
    }

    fn reset(&mut self, bounds: &Bounds, chip: &Chip, rank: usize) {
        for (number, task) in self.pending().filter(|(_, task)| task.rank == rank) {
            chip.free(number, task.call.observes(bounds.service));
            self.tasks[number] = None;
            if let Book::Calls(book) = &mut self.book {
                book.note_death(&task);
            }
        }
        match &mut self.book {
            Book::Channel(book) => book.note_reset(rank),
            Book::Value(book) => book.note_reset(rank),
            Book::Supervision(book) => book.note_reset(rank),
            Book::Stream(book) => book.note_reset(rank),
            Book::Crashes(book) => book.note_reset(rank),
            Book::Calls(_) | Book::Log(_) => {}
        }
        chip.reset(rank);
        self.enter(bounds, rank, Phase::Off);
        self.facts.resets[rank] += 1;
        self.facts.has_fresh_loss = true;
    }

    fn poll(
        &mut self,
        bounds: &Bounds,
        chip: &Chip,
        number: usize,
        signal: Option<Signal>,
    ) -> Verdict {
        let mut task = self.tasks[number].take().expect("it is pending");
        task.is_timed_out = signal == Some(Signal::TimeOut);
        self.timeouts += u8::from(task.is_timed_out);
        self.rounds.note_poll(number);
        let (outcome, has_ended) = chip.poll(number, task.rank, signal);
        let verdict = outcome.map_or(Ok(()), |outcome| self.note(bounds, &task, outcome));
        if has_ended {
            chip.free(number, task.call.observes(bounds.service));
        } else {
            if let Some(Outcome::Got(request)) = outcome {
                task.held = Some(request);
            }
            self.tasks[number] = Some(task);
        }
        if outcome == Some(Outcome::Crashed) {
            self.reset(bounds, chip, task.rank);
        }
        verdict
    }

    fn note(&mut self, bounds: &Bounds, task: &Task, outcome: Outcome) -> Verdict {
        let scene = bounds.scene(&self.facts, &self.tasks);
        match (&mut self.book, bounds.service) {
            (Book::Channel(book), service) => book.note(scene, task, outcome, service),
            (Book::Stream(book), Service::Stream(it)) => book.note(scene.facts, task, outcome, it),
            (Book::Stream(_), _) => unreachable!("the book is that of the service"),
            (Book::Log(book), _) => book.note(scene.facts, task, outcome),
            (Book::Crashes(book), _) => book.note(scene.facts, task, outcome),
            (Book::Calls(book), _) => book.note(scene, task, outcome),
            (Book::Value(book), _) => book.note(scene.facts, task, outcome),
            (Book::Supervision(book), _) => book.note(scene.facts, task, outcome),
        }
    }

    /// Takes in what the step has woken, keeps the chip as it now is, and says whether it is at rest.
    fn settle(&mut self, bounds: &Bounds, chip: &Chip) -> bool {
        let tasks: [u8; RANKS] = std::array::from_fn(|rank| self.tasks_of(rank));
        self.rounds.settle(chip.take_woken(), &tasks);
        // With no interrupt, a ring has woken the tasks that wait, and those answer it.
        let waits = |rank| self.pending().any(|(_, it)| it.rank == rank && it.held.is_none());
        self.must_answer = std::array::from_fn(|rank| {
            let is_running = self.facts.phases[rank] == Phase::Running;
            is_running && chip.is_rung(rank) && (bounds.has_interrupt || !waits(rank))
        });
        self.chip = Arc::new(chip.snapshot());
        let is_at_rest = self.rounds.is_idle() && !self.must_answer.contains(&true);
        if is_at_rest {
            (self.facts.is_known, self.facts.has_fresh_loss) = (true, false);
        }
        is_at_rest
    }

    /// Checks that nothing could move, now that nothing is on its way. That spoils `chip`.
    fn audit(&self, bounds: &Bounds, chip: &Chip) -> Verdict {
        if !matches!(&self.book, Book::Supervision(book) if book.is_cut_off()) {
            self.audit_links(bounds, chip)?;
        }
        for (number, task) in self.pending() {
            require(chip.poll(number, task.rank, None) == (None, false), "a wake-up is lost")?;
        }
        let scene = bounds.scene(&self.facts, &self.tasks);
        match &self.book {
            Book::Channel(book) => book.audit(scene, chip, bounds.service, bounds.users()),
            Book::Calls(book) => book.audit(scene),
            Book::Value(book) => book.audit(scene),
            Book::Supervision(book) => book.audit(scene),
            Book::Stream(book) => book.audit(scene),
            Book::Log(book) => book.audit(scene, chip),
            Book::Crashes(book) => book.audit(scene),
        }
    }

    fn audit_links(&self, bounds: &Bounds, chip: &Chip) -> Verdict {
        let (ranks, phases) = (0..bounds.ranks.len(), self.facts.phases);
        let linked_to = |rank: usize, peer: usize| match chip
            .world(rank)
            .kernel()
            .peer_state(Rank::new(peer as u8))
        {
            Ok(PeerState::Up { incarnation }) => Some(incarnation),
            _ => None,
        };
        for rank in ranks.clone().filter(|&rank| phases[rank] == Phase::Running) {
            for peer in ranks.clone().filter(|&peer| peer != rank) {
                let boot = linked_to(rank, peer);
                match phases[peer] {
                    Phase::Off => require(boot.is_none(), "a link outlasts its peer")?,
                    Phase::Booted => {}
                    Phase::Running => {
                        let running = chip.world(peer).kernel().incarnation();
                        require(boot == Some(running), "two ranks that run do not link")?;
                    }
                }
            }
        }
        Ok(())
    }
}

impl Model for Bounds {
    type State = State;
    type Action = Step;

    fn init_states(&self) -> Vec<State> {
        let chip = Chip::new(self);
        let mut state = State {
            chip: Arc::new(chip.snapshot()),
            facts: Facts::default(),
            tasks: [None; TASKS],
            book: match self.service {
                Service::Channel(_) | Service::Frames | Service::LongChannel => {
                    Book::Channel(channel::Book::default())
                }
                Service::Calls | Service::LongCalls => Book::Calls(calls::Book::default()),
                Service::Value => Book::Value(latest::Book::default()),
                Service::Supervision => Book::Supervision(watch::Book::default()),
                Service::Stream(_) => Book::Stream(stream::Book::default()),
                Service::Log => Book::Log(log::Book::default()),
                Service::Crashes => Book::Crashes(crashes::Book::default()),
            },
            made: [0; RANKS],
            timeouts: 0,
            must_answer: [false; RANKS],
            rounds: Rounds::default(),
            depth: Depth(0),
            verdict: Ok(()),
        };
        for rank in (0..self.ranks.len()).filter(|&rank| !self.is_cold && !self.ranks[rank].is_late)
        {
            state.take(self, &chip, Step::Boot { rank }).expect("a boot is not judged");
        }
        let mut answers = 0..MOST_STEPS;
        while !state.settle(self, &chip) {
            answers.next().expect("the links come to rest");
            chip.answer(state.must_answer.iter().position(|&it| it).expect("one is rung"));
        }
        state.verdict = state.audit(self, &chip);
        vec![state]
    }

    fn actions(&self, state: &State, steps: &mut Vec<Step>) {
        let may_reset = state.facts.resets.iter().sum::<u8>() < self.restarts;
        let is_observing = state.pending().any(|(_, task)| task.call.observes(self.service));
        for (rank, part) in self.ranks.iter().enumerate() {
            let phase = state.facts.phases[rank];
            steps.extend((phase == Phase::Off).then_some(Step::Boot { rank }));
            steps.extend((phase == Phase::Booted).then_some(Step::Declare { rank }));
            steps.extend((phase != Phase::Off && may_reset).then_some(Step::Reset { rank }));
            steps.extend(state.must_answer[rank].then_some(Step::Answer { rank }));
            if phase == Phase::Running
                && state.made[rank] < part.calls
                && state.tasks.contains(&None)
            {
                let suits = |call: &&Call| {
                    call.is_providers() == part.is_provider
                        && !(call.observes(self.service) && is_observing)
                };
                steps.extend(
                    self.calls.iter().filter(suits).map(|&call| Step::Start { rank, call }),
                );
            }
        }
        for (task, Task { held, .. }) in state.pending() {
            let signals = [
                (None, state.rounds.is_due(task)),
                (Some(Signal::TimeOut), held.is_none() && state.timeouts < self.timeouts),
                (Some(Signal::Reply), held.is_some()),
                (Some(Signal::Abandon), held.is_some()),
            ];
            let signals = signals.into_iter().filter(|&(_, may_come)| may_come);
            steps.extend(signals.map(|(signal, _)| Step::Poll { task, signal }));
        }
    }

    fn next_state(&self, last: &State, step: Step) -> Option<State> {
        let (mut state, chip) = (last.clone(), Chip::load(&last.chip));
        state.depth.0 += 1;
        state.verdict = state
            .take(self, &chip, step)
            .and(require(state.depth.0 < MOST_STEPS, "it never comes to rest"));
        if state.settle(self, &chip) && state.verdict.is_ok() {
            state.verdict = state.audit(self, &chip);
        }
        Some(state)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always("every promise is kept", |_, state: &State| state.verdict.is_ok())]
    }
}
