//! What follows the storm: settling, and calls that must all succeed.

use moc_kernel::{Any, Capacity, Config, Deadline, Error, PeerState, Rank, Tag};
use moc_sim::{Fault, Random, When};

use super::actor::{Actor, rank};
use super::calls::{Order, Wish, any_len};
use crate::ticks;

const NEVER: Deadline = Deadline::NEVER;

impl<C: Config> Actor<'_, C> {
    fn present(&self) -> impl Iterator<Item = usize> {
        (0..self.world.size()).filter(|&rank| !self.core.is_gone(rank))
    }

    /// Repeats `work` until it has said "done" on every rank. The ranks meet in the ledger.
    fn meet(&self, mut work: impl FnMut() -> bool) {
        let meeting = self.ledger().lives[self.me].meetings + 1;
        let mut rest = 100;
        loop {
            if work() {
                self.ledger().lives[self.me].meetings = meeting;
            }
            if self.present().all(|rank| self.ledger().lives[rank].meetings >= meeting) {
                return self.log(format_args!("leaves meeting {meeting}"));
            }
            self.core.pause(rest);
            rest += rest / 8;
            assert!(rest < 1 << 30, "meeting {meeting} never ends: {:?}", self.ledger().lives);
        }
    }

    /// Waits until every rank is here, and all that was sent has landed.
    pub fn meet_quietly(&self) {
        self.meet(|| {
            self.world.kernel().progress();
            true
        });
        self.core.pause(3_000);
    }

    /// Whether two ranks can talk, or `None` while their handshake is under way.
    fn can_talk(&self, one: usize, other: usize) -> Option<bool> {
        if self.core.is_gone(one) || self.core.is_gone(other) || self.weather.is_tainted(one, other)
        {
            return Some(false);
        }
        let lives = &self.ledger().lives;
        let is_up = |from: usize, to: usize| {
            lives[from].sees[to] == Some(PeerState::Up { incarnation: lives[to].incarnation })
        };
        match (lives[one].sees[other], lives[other].sees[one]) {
            (Some(PeerState::Failed(_)), _) | (_, Some(PeerState::Failed(_))) => Some(false),
            _ => (is_up(one, other) && is_up(other, one)).then_some(true),
        }
    }

    /// Brings up every link that can come up, takes in all that is owed, and gives the pairs left.
    pub fn settle(&self) -> Vec<[usize; 2]> {
        let (kernel, size) = (self.world.kernel(), self.world.size());
        self.meet(|| true);
        self.meet(|| {
            for peer in (0..size).filter(|&peer| !self.is_tainted(peer)) {
                let state = self.tend(peer);
                self.ledger().lives[self.me].sees[peer] = Some(state);
            }
            (0..size).all(|peer| self.can_talk(self.me, peer).is_some())
        });
        self.meet(|| true);
        let pairs = (0..size * size).map(|both| [both / size, both % size]);
        let pairs: Vec<_> = pairs.filter(|&[a, b]| self.can_talk(a, b) == Some(true)).collect();
        let is_left = |peer: &usize| pairs.contains(&[self.me, *peer]);
        (0..size).filter(|peer| !is_left(peer)).for_each(|peer| self.declare_failed(peer));

        let take_all = || {
            while let Ok(Some(_)) = self.world.try_probe(Any, Any) {
                self.receive(Wish { from: None, tag: None }, ticks(self.world, 100_000));
            }
        };
        if self.weather.has_collectives {
            self.drop_leftovers(pairs.len() == size * size, take_all);
        } else {
            self.meet(|| {
                take_all();
                kernel.flush(ticks(self.world, 0)) != Err(Error::TimedOut)
            });
        }
        // A pause lets every store land, and the sends that were withdrawn are let go.
        self.core.pause(3_000);
        take_all();
        kernel.progress();
        for peer in (0..size).filter(is_left) {
            let ledger = self.ledger();
            assert!(ledger.owed(peer, self.me).is_none(), "lost {:?}", ledger.owed(peer, self.me));
        }
        self.meet(|| true);
        pairs
    }

    /// Has every rank drop what failed collectives have left, and `take_all` else that it is sent.
    fn drop_leftovers(&self, is_whole: bool, take_all: impl Fn()) {
        // A recovery that succeeds is followed by one with a new epoch, and so by new messages. The
        // plan of a whole world starts with a last one. In any other, none may succeed from here on.
        let rounds = if is_whole { 2 } else { 2 + self.world.size() };
        for round in 0..rounds {
            if round == 2 {
                take_all();
                self.declare_failed(self.me);
            }
            self.meet(|| {
                take_all();
                let _ = self.world.recover(ticks(self.world, self.below(2) as u64 * 2_000));
                // Last, since the others must go on recovering until they have what that has sent.
                self.world.kernel().flush(ticks(self.world, 0)) != Err(Error::TimedOut)
            });
        }
    }

    /// Plays this rank's part in a list of steps that every rank works out alike.
    pub fn follow_plan(&self, all_pairs: &[[usize; 2]]) {
        let mut plan = Random::new(!self.weather.seed);
        let is_whole = all_pairs.len() == self.world.size().pow(2);
        let pairs: Vec<_> = all_pairs.iter().copied().filter(|[from, to]| from != to).collect();
        let first = is_whole.then(|| {
            // A rank that had finished a recovery already takes the others into another.
            (0..3).find_map(|_| self.recover(NEVER).ok()).expect("the whole world recovers")
        });
        for step in 0..if pairs.is_empty() { 0 } else { 24 } {
            if self.one_in(self.weather.freeze_one_in) {
                let ticks = self.below(3_000) as u64;
                self.core.inject(
                    self.me,
                    When::Steps(self.below(200) as u64),
                    Fault::Freeze { ticks },
                );
            }
            let (pair, number) = (plan.pick(&pairs), first.map(|first| first + 2 * step));
            match (plan.below(15), number) {
                (0 | 1, Some(number)) => self.collective(self.world, number, NEVER).unwrap(),
                (2, Some(number)) if step % 4 == 0 => self.split(number),
                (3 | 4, _) => self.exchange(pair, 100 + step, &mut plan),
                (5, Some(_)) if step % 4 == 0 => self.fan_in(pair[1], 100 + step),
                (6, _) => {
                    self.overtake(pair, 100 + step, Self::CAPACITY - plan.below(3));
                }
                (7, _) if step % 4 == 0 => self.crowd_in(pair, 100 + step),
                _ => self.stream(pair, 100 + step, &mut plan),
            }
        }
        while let Err(error) = self.world.kernel().flush(NEVER) {
            let is_parted = |peer: Rank| !all_pairs.contains(&[self.me, peer.index()]);
            let is_fair = matches!(
                            error,
                            Error::PeerFailed { peer, .. } | Error::PeerRestarted { peer } if is_parted(peer) || peer == self.world.rank()
            );
            let is_fair = is_fair || matches!(error, Error::Discarded { .. });
            assert!(is_fair, "what was staged was not received: {error}");
        }
        self.meet(|| true);
        self.fill_tables(&pairs);
    }

    fn stream(&self, [from, to]: [usize; 2], tag: u32, plan: &mut Random) {
        let count = plan.pick(&[1, 1, 1, 2, C::Ids::N / 2 + 2]);
        for _ in 0..count {
            let len = any_len::<C>(plan).max(2);
            let succeeded = if self.me == from {
                self.send(Order { to, tag, len }, NEVER)
            } else {
                let wish = Wish { from: (!self.one_in(3)).then_some(from), tag: Some(tag) };
                self.me != to || self.receive(wish, NEVER)
            };
            assert!(succeeded, "a call with no deadline failed");
        }
    }

    /// More futures than the tables hold send to a receiver that takes its time.
    fn crowd_in(&self, [from, to]: [usize; 2], tag: u32) {
        if self.me == from {
            assert!(
                self.send_crowd(to, tag, Self::CROWD, NEVER),
                "a future with no deadline failed"
            );
        }
        for _ in 0..if self.me == to { Self::CROWD } else { 0 } {
            self.core.pause(self.below(2) as u64 * 400);
            assert!(self.receive(Wish { from: Some(from), tag: Some(tag) }, NEVER));
        }
    }

    /// Two ranks send to each other at once, as futures.
    fn exchange(&self, pair: [usize; 2], tag: u32, plan: &mut Random) {
        let lens = [0; 2].map(|_| any_len::<C>(plan).max(2));
        let Some(side) = pair.iter().position(|&rank| rank == self.me) else { return };
        let to = pair[1 - side];
        let wishes = vec![Wish { from: Some(to), tag: Some(tag) }; 2];
        let succeeded =
            self.as_futures(lens.map(|len| Order { to, tag, len }).into(), wishes, NEVER);
        assert!(succeeded, "a future with no deadline failed");
    }

    fn split(&self, number: u32) {
        let colour = (self.me as u32 + number) % 3 / 2;
        let part = self.world.split(Some(colour), -(self.me as i32), NEVER).unwrap().unwrap();
        self.collective(&part, number + colour, NEVER).unwrap();
        let (tag, mut got) = (Tag::new(0), [0]);
        let from = part.neighbour(-1);
        part.send_receive((part.neighbour(1), tag), &[self.me], (from, Any), &mut got, NEVER)
            .unwrap();
        assert_eq!(part.world_rank(from), Ok(rank(got[0])));
    }

    /// Shows that nothing has leaked: the whole arena, and every context, message ID and receive,
    /// can be used at once.
    fn fill_tables(&self, pairs: &[[usize; 2]]) {
        if let Some(&[_, to]) = pairs.iter().find(|[from, _]| *from == self.me) {
            let whole = self
                .world
                .send_in_place(rank(to), Tag::new(97), C::ARENA, NEVER, |_| Err(Error::Cancelled));
            assert_eq!(whole, Err(Error::Cancelled), "the arena has lost bytes");
        }
        let contexts: Vec<_> = std::iter::from_fn(|| self.world.alone().ok()).collect();
        assert_eq!(contexts.len() + 1, 32 * C::ContextWords::N, "contexts were lost");
        let all = self.world.scope(NEVER, |scope| {
            for _ in 1..C::Receives::N {
                scope.receive(Any, Tag::new(99), <&mut [u8]>::default())?;
            }
            for &[_, to] in pairs.iter().filter(|[from, _]| *from == self.me) {
                for _ in 1..C::Ids::N {
                    scope.send_synchronous(rank(to), Tag::new(98), <&[u8]>::default())?;
                }
            }
            Err::<(), _>(Error::Cancelled)
        });
        assert_eq!(all, Err(Error::Cancelled), "a table has lost entries");
    }
}
