//! More sends at once than any table holds, and communicators that come and go.

use std::cell::Cell;

use moc_kernel::{Any, Capacity, Config, Deadline, Error, Tag};

use super::actor::{Actor, rank};
use super::calls::{Order, Wish};
use crate::{Task, World, pattern, run_tasks};

/// A copy of the world, and the number of the collective that made it.
pub struct Duplicate<C: Config>(pub u32, pub Box<World<C>>);

impl<C: Config> Actor<'_, C> {
    /// The messages that a peer's IDs hold.
    pub const CAPACITY: usize = C::Ids::N - 1;
    pub const CROWD: usize = Self::CAPACITY + 4;

    /// A length that is inline, staged or neither, and quick to move.
    fn crowd_len(&self) -> usize {
        let inline = 4 * C::InlineWords::N;
        self.random().pick(&[2, 4, 4, 4, inline, inline + 1, C::STAGED.max(inline) + 1])
    }

    /// Sends to one peer until its tables are full, in ways that do not wait for a receiver.
    pub fn flood(&self, to: usize, deadline: Deadline) {
        for _ in 0..Self::CROWD {
            let order = Order { to, tag: self.below(3) as u32, len: self.crowd_len() };
            let (number, tag) = self.enter(order);
            let data = pattern(number, order.len);
            let result = match self.one_in(2) {
                true => self.world.try_send(rank(to), tag, &data[..]),
                false => self.world.send_buffered(rank(to), tag, &data[..], deadline),
            };
            self.sent("flood", number, result);
        }
    }

    /// Has a task for each of `count` sends to one peer, beside one that only makes progress. It
    /// says whether all succeeded.
    pub fn send_crowd(&self, to: usize, tag: u32, count: usize, deadline: Deadline) -> bool {
        let left = &Cell::new(count);
        let send = |_| -> Task<'_> {
            Box::pin(async move {
                let order = Order { to, tag, len: self.crowd_len() };
                let (number, tag) = self.enter(order);
                let data = pattern(number, order.len);
                let result = self.world.send_async(rank(to), tag, &data[..]).await;
                left.set(left.get() - usize::from(self.sent("crowd", number, result)));
            })
        };
        let meddler: Task<'_> = Box::pin(async {
            for _ in 0..self.below(40) {
                self.core.pause(self.below(200) as u64);
                self.world.kernel().progress();
                embassy_futures::yield_now().await;
            }
        });
        let tasks = (0..count).map(send).chain([meddler]).map(|task| (task, self.polls(deadline)));
        run_tasks(self.core, tasks.collect(), deadline);
        left.get() == 0
    }

    /// Makes a copy of the world as the collective `number`, in place of the last.
    pub fn duplicate(&self, number: u32, deadline: Deadline) -> Result<(), Error> {
        if self.one_in(2) {
            self.drop_copy();
        }
        let copy = self.world.duplicate(deadline);
        self.log(format_args!("duplicate {number}: {:?}", copy.as_ref().map(drop)));
        self.copy.replace(Some(Duplicate(number + 1, Box::new(copy?))));
        Ok(())
    }

    pub fn drop_copy(&self) {
        self.log(format_args!("drops any copy of the world"));
        self.copy.take();
    }

    /// Makes calls in the copy of the world, if there is one.
    pub fn in_copy(&self, calls: impl FnOnce()) {
        let Some(copy) = self.copy.take() else { return };
        // SAFETY: the reference is taken back before the copy can be dropped.
        let world = self.current.replace((copy.0, unsafe { &*std::ptr::from_ref(&*copy.1) }));
        calls();
        self.current.set(world);
        self.copy.replace(Some(copy));
    }

    /// A communicator of this rank alone, perhaps in a context that others still send in, is empty.
    pub fn be_alone(&self) {
        let alone = self.world.alone().unwrap();
        self.core.pause(self.below(self.weather.patience) as u64);
        if !self.is_tainted(self.me) {
            let found = alone.try_receive(Any, Any, &mut [0u8; 4]);
            assert_eq!((found, alone.try_probe(Any, Any)), (Ok(None), Ok(None)), "a stray message");
        }
    }

    /// Every other rank has sent `receiver` two messages, so its wildcards serve each in turn.
    pub fn fan_in(&self, receiver: usize, tag: u32) {
        self.meet_quietly();
        for _ in 0..if self.me == receiver { 0 } else { 2 } {
            let (number, tag) = self.enter(Order { to: receiver, tag, len: 4 });
            let result =
                self.world.send(rank(receiver), tag, &pattern(number, 4)[..], Deadline::NEVER);
            assert!(self.sent("fan in", number, result));
        }
        self.meet_quietly();
        if self.me != receiver {
            return;
        }
        for _ in 0..2 {
            let mut served = vec![receiver];
            for _ in 1..self.world.size() {
                assert!(self.receive(Wish { from: None, tag: Some(tag) }, Deadline::NEVER));
                let source = self.last_source.get();
                assert!(
                    !served.contains(&source),
                    "rank {source} was served before {served:?} all were"
                );
                served.push(source);
            }
        }
    }

    /// A send of a tag that `to` waits for gets past earlier ones that it receives only afterwards.
    pub fn overtake(&self, [from, to]: [usize; 2], tag: u32, logs: usize) {
        let wish = |tag| Wish { from: Some(from), tag: Some(tag) };
        if self.me == from {
            let left = &Cell::new(logs + 1);
            let send = |index| -> Task<'_> {
                Box::pin(async move {
                    let tag = if index < logs { tag } else { tag + 1_000 };
                    let (number, tag): (_, Tag) = self.enter(Order { to, tag, len: 4 });
                    let result =
                        self.world.send_async(rank(to), tag, &pattern(number, 4)[..]).await;
                    left.set(left.get() - usize::from(self.sent("log or stop", number, result)));
                })
            };
            run_tasks(
                self.core,
                (0..=logs).map(|at| (send(at), usize::MAX)).collect(),
                Deadline::NEVER,
            );
            assert_eq!(left.get(), 0, "a future with no deadline failed");
        } else if self.me == to {
            self.core.pause(self.below(3_000) as u64);
            let tags = [tag, tag + 1_000].into_iter().chain(std::iter::repeat_n(tag, logs - 1));
            tags.for_each(|tag| assert!(self.receive(wish(tag), Deadline::NEVER)));
        }
    }
}
