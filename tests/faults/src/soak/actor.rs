//! One boot of one rank: what it knows, and its part in the storm.

use std::cell::{Cell, RefCell, RefMut};
use std::fmt;
use std::rc::Rc;

use moc_hal::{Deadline, Hal};
use moc_kernel::{Config, Error, Fault as Cause, InterruptSender, PeerState, Rank, Tag};
use moc_sim::{Core, Fault, Random, When};

use super::Weather;
use super::calls::{Order, Wish};
use super::crowd::Duplicate;
use super::ledger::{INTERRUPT_TAG, Ledger, Life, Promise, Route};
use crate::{Buffers, World, pattern, ticks};

pub struct Actor<'a, C: Config> {
    pub world: &'static World<C>,
    pub core: Core,
    pub me: usize,
    pub weather: &'a Weather,
    pub buffers: &'a Buffers,
    ledger: &'a Rc<RefCell<Ledger>>,
    random: RefCell<Random>,
    /// The incarnation at which each peer was last seen up, unless a restart was acknowledged since.
    pub known: Rc<[Cell<Option<u32>>]>,
    /// For each peer, the boot before which nothing may be delivered any more.
    pub first_boot: Vec<Cell<u32>>,
    /// The number of the next collective, while the world's collectives are thought to work.
    pub next_collective: Cell<Option<u32>>,
    /// The communicator that calls are made in, and its number in the ledger. The world's is 0.
    pub current: Cell<(u32, &'static World<C>)>,
    pub copy: RefCell<Option<Duplicate<C>>>,
    pub last_source: Cell<usize>,
}

pub fn rank(index: usize) -> Rank {
    Rank::new(index as u8)
}

impl<'a, C: Config> Actor<'a, C> {
    pub fn new(
        world: &'static World<C>,
        weather: &'a Weather,
        ledger: &'a Rc<RefCell<Ledger>>,
        buffers: &'a Buffers,
    ) -> Self {
        let (core, ranks) = (*world.kernel().hal(), world.size());
        let (me, boot, incarnation) = (core.rank(), core.restarts(), world.kernel().incarnation());
        let mut book = ledger.borrow_mut();
        book.totals.restarts += u64::from(boot - book.lives[me].boot);
        book.lives[me] = Life { boot, incarnation, ..Life::new(ranks) };
        Self {
            world,
            core,
            me,
            weather,
            buffers,
            ledger,
            random: RefCell::new(Random::new(
                Random::new(weather.seed << 20 ^ book.moment()).bits(),
            )),
            known: vec![Cell::new(None); ranks].into(),
            first_boot: vec![Cell::new(0); ranks],
            next_collective: Cell::new((boot == 0).then_some(0)),
            current: Cell::new((0, world)),
            copy: RefCell::new(None),
            last_source: Cell::new(0),
        }
    }

    pub fn ledger(&self) -> RefMut<'_, Ledger> {
        self.ledger.borrow_mut()
    }

    pub fn random(&self) -> RefMut<'_, Random> {
        self.random.borrow_mut()
    }

    pub fn below(&self, bound: usize) -> usize {
        self.random().below(bound)
    }

    pub fn one_in(&self, times: usize) -> bool {
        self.random().one_in(times)
    }

    pub fn log(&self, what: fmt::Arguments<'_>) {
        if self.weather.verbose {
            println!("{:>8} rank {}.{} {what}", self.core.elapsed(), self.me, self.core.restarts());
        }
    }

    pub fn is_tainted(&self, peer: usize) -> bool {
        self.weather.is_tainted(self.me, peer)
    }

    /// Checks that an error blames a peer only for what has befallen it.
    pub fn judge(&self, error: Error) {
        let ledger = self.ledger();
        let (peer, cause) = match error {
            Error::PeerRestarted { peer } => (peer.index(), Cause::Restarted),
            Error::PeerFailed { peer, fault } => (peer.index(), fault),
            _ => return,
        };
        let is_pair = |pair: &[usize; 2]| *pair == [self.me, peer] || *pair == [peer, self.me];
        let is_parted = self.weather.dma_fails || ledger.declared.iter().any(is_pair);
        let is_fair = match cause {
            Cause::Restarted => self.weather.restart_one_in != 0 || is_parted,
            Cause::Declared | Cause::Disowned => is_parted,
            Cause::Dma => self.weather.dma_fails,
            _ => false,
        };
        assert!(is_fair || self.is_tainted(peer), "blamed a sound peer: {error}");
    }

    pub fn act(&self, sender: InterruptSender<C, Core, 3>) {
        self.log(format_args!("starts as {:#x}", self.world.kernel().incarnation()));
        self.listen_for_interrupts(sender);
        while self.ledger().calls < self.weather.calls {
            self.ledger().calls += 1;
            self.tempt_fate();
            self.make_a_call();
        }
        self.core.call_off_faults();
        self.drop_copy();
        let reachable = self.settle();
        self.follow_plan(&reachable);
    }

    fn listen_for_interrupts(&self, sender: InterruptSender<C, Core, 3>) {
        let (ledger, known, me) = (self.ledger.clone(), self.known.clone(), self.me);
        let (random, verbose) = (self.random.clone(), self.weather.verbose);
        self.core.on_interrupt(move || {
            let to = random.borrow_mut().below(known.len());
            let len = 2 + random.borrow_mut().below(15);
            let route = Route { from: me, to, comm: 0, meant_for: known[to].get() };
            let (number, tag) = ledger.borrow_mut().write(route, INTERRUPT_TAG, len);
            let is_down = ledger.borrow().lives[me].knows_down[to];
            let result = sender.try_send(rank(to), Tag::new(tag), &pattern(number, len)[..]);
            if verbose {
                println!("         rank {me} in an interrupt sends {number} to {to}: {result:?}");
            }
            assert!(result.is_err() || !is_down, "a handler sent to a peer known to be down");
            ledger.borrow_mut().sent(number, result);
        });
    }

    fn tempt_fate(&self) {
        let (weather, victim) = (self.weather, self.below(self.world.size()));
        let span = || self.random().pick(&[0, 10, 300, 5_000]);
        let some = || {
            let span = span();
            self.below(span) as u64
        };
        let inject = |victim, fault| {
            let when = if self.one_in(2) { When::Writes(some() % 16) } else { When::Steps(some()) };
            self.log(format_args!("sets {fault:?} on rank {victim} after {when:?}"));
            self.core.inject(victim, when, fault);
        };
        if self.one_in(weather.restart_one_in) {
            inject(victim, Fault::Restart { reset_after: some(), boot_after: some() });
        }
        if self.one_in(weather.halt_one_in) {
            inject(victim, Fault::Halt);
        }
        if self.one_in(weather.freeze_one_in) {
            inject(victim, Fault::Freeze { ticks: some() });
        }
        if self.one_in(weather.interrupt_one_in) {
            inject(victim, Fault::Interrupt);
        }
        if victim != self.me && self.one_in(weather.declare_one_in) {
            self.declare_failed(victim);
        }
        if let Some((owner, offsets, _)) = weather.spoilt.as_ref().filter(|_| self.one_in(3)) {
            let (offset, bits) = (offsets.start + self.below(offsets.len()), self.random().bits());
            let changes = [(0, 0), (0, !0), (0, bits as u32), (!0, 1 << (bits % 32))];
            let (keep, flip) = self.random().pick(&changes);
            inject(victim, Fault::Corrupt { owner: *owner, offset: offset & !3, keep, flip });
        }
    }

    pub fn declare_failed(&self, peer: usize) {
        self.log(format_args!("declares rank {peer} failed"));
        self.ledger().declared.push([self.me, peer]);
        self.world.kernel().declare_failed(rank(peer)).unwrap();
    }

    /// Looks at a peer, and acknowledges its restart.
    pub fn tend(&self, peer: usize) -> PeerState {
        let kernel = self.world.kernel();
        let state = kernel.peer_state(rank(peer)).unwrap();
        let is_down = matches!(state, PeerState::Restarted { .. } | PeerState::Failed(_));
        self.ledger().lives[self.me].knows_down[peer] = is_down && !self.is_tainted(peer);
        match state {
            PeerState::Up { incarnation } => self.known[peer].set(Some(incarnation)),
            PeerState::Failed(fault) => self.judge(Error::PeerFailed { peer: rank(peer), fault }),
            PeerState::Restarted { .. } => {
                self.judge(Error::PeerRestarted { peer: rank(peer) });
                self.log(format_args!("acknowledges that rank {peer} is {state:?}"));
                self.first_boot[peer].set(self.ledger().lives[peer].boot);
                self.core.pause(self.below(2) as u64 * 500);
                self.known[peer].set(None);
                self.ledger().lives[self.me].knows_down[peer] = false;
                let acknowledged = kernel.acknowledge_restart(rank(peer));
                acknowledged.unwrap_or_else(|error| self.judge(error));
                // All that was sent to it so far was sent into a link that has since been cut.
                let sent_to_it =
                    |m: &&mut super::ledger::Message| (m.from, m.to) == (self.me, peer);
                for message in self.ledger().messages.iter_mut().filter(sent_to_it) {
                    if message.promise == Promise::Accepted && self.weather.may_part_pairs() {
                        message.promise = Promise::Unsure;
                    }
                }
            }
            _ => {}
        }
        state
    }

    fn soon(&self) -> Deadline {
        let most = self.weather.patience * self.random().pick(&[0, 1, 1, 1, 4]);
        ticks(self.world, self.below(most) as u64)
    }

    fn any_order(&self) -> Order {
        let to = self.below(self.world.size());
        let to = if to == self.me { self.below(self.world.size()) } else { to };
        let tag = self.random().pick(&[0, 1, 2, 1 << 31]);
        Order { to, tag, len: super::calls::any_len::<C>(&mut self.random()) }
    }

    /// Most often a wish for a message that is on its way, so that receives find some.
    fn any_wish(&self) -> Wish {
        let ledger = self.ledger();
        let recent = ledger.messages.iter().rev().take(40);
        let comm = self.current.get().0;
        let open = recent.filter(|m| (m.to, m.comm) == (self.me, comm) && m.taken_by.is_none());
        let open: Vec<_> = open.filter(|m| m.promise != Promise::Refused).collect();
        let (from, tag) = match open.get(self.below(open.len() + 1)) {
            Some(message) => (message.from, message.tag),
            None => (self.below(self.world.size()), self.below(3) as u32),
        };
        Wish { from: (!self.one_in(3)).then_some(from), tag: (!self.one_in(2)).then_some(tag) }
    }

    fn make_a_call(&self) {
        let calls = self.ledger().calls;
        if self.weather.has_collectives && (calls / (10 * self.world.size())) % 2 == 1 {
            return self.try_collective();
        }
        if self.one_in(self.weather.flood_one_in) {
            let to = self.any_order().to;
            return match self.below(3) {
                0 => _ = self.send_crowd(to, 0, Self::CROWD, self.soon()),
                1 => self.flood(to, self.soon()),
                _ => (0..Self::CROWD).for_each(|_| _ = self.receive(self.any_wish(), self.soon())),
            };
        }
        match self.below(24) {
            0 => self.drop_copy(),
            1 => self.be_alone(),
            2..8 if self.copy.borrow().is_some() => self.in_copy(|| self.send_or_receive()),
            _ => self.send_or_receive(),
        }
    }

    fn send_or_receive(&self) {
        let some = |count| 0..self.below(count);
        let batch = || (some(3).map(|_| self.any_order()), some(4).map(|_| self.any_wish()));
        match self.below(16) {
            0..4 => _ = self.send(self.any_order(), self.soon()),
            4..10 => _ = self.receive(self.any_wish(), self.soon()),
            10 | 11 => {
                let (orders, wishes) = batch();
                self.in_scope(orders.collect(), wishes.collect(), self.soon());
            }
            12 | 13 => {
                let (orders, wishes) = batch();
                self.as_futures(orders.collect(), wishes.collect(), self.soon());
            }
            14 => (0..self.world.size()).for_each(|peer| _ = self.tend(peer)),
            _ => self.core.pause(self.below(self.weather.patience) as u64),
        }
    }
}
