//! Every way to send and receive, each reported to the ledger.
//!
//! With a deadline a call may be cancelled, dropped or cut short. Without one it must succeed.

use std::cell::Cell;

use moc_kernel::list::{Gather, Scatter};
use moc_kernel::{Capacity, Config, Deadline, Error, Rank, Status, Tag};
use moc_sim::Random;

use super::actor::{Actor, rank};
use super::ledger::{Ledger, Promise, Receive, Route};
use crate::{Buffers, Lease, Task, World, pattern, run_tasks};

/// A message to send.
#[derive(Clone, Copy, Debug)]
pub struct Order {
    pub to: usize,
    pub tag: u32,
    pub len: usize,
}

/// What a receive asks for.
#[derive(Clone, Copy, Debug)]
pub struct Wish {
    pub from: Option<usize>,
    pub tag: Option<u32>,
}

impl Wish {
    fn patterns(self) -> (Option<Rank>, Option<Tag>) {
        (self.from.map(rank), self.tag.map(Tag::new))
    }
}

/// A length, often next to one of the kernel's thresholds.
pub fn any_len<C: Config>(random: &mut Random) -> usize {
    let inline = 4 * C::InlineWords::N;
    let edge = random.pick(&[1, inline, C::STAGED, C::PIECE, 2 * C::PIECE, C::ARENA]);
    let len = match random.below(8) {
        0..3 => 4 * random.below(inline / 4 + 1),
        3 => random.below(inline),
        4 | 5 => (edge + random.below(3)).saturating_sub(1),
        _ => random.below(6 * C::PIECE),
    };
    len.min(Buffers::LONGEST)
}

impl<'a, C: Config> Actor<'a, C> {
    fn comm(&self) -> &'static World<C> {
        self.current.get().1
    }

    /// Enters a message in the ledger, and gives its number and its tag.
    pub fn enter(&self, Order { to, tag, len }: Order) -> (usize, Tag) {
        let comm = self.current.get().0;
        let route = Route { from: self.me, to, comm, meant_for: self.known[to].get() };
        let (number, tag) = self.ledger().write(route, tag, len);
        self.log(format_args!("begins to send {number} to {to} in {comm}: tag {tag}, {len} bytes"));
        (number, Tag::new(tag))
    }

    /// The same, with its bytes.
    fn prepare(&self, order: Order) -> (usize, Tag, Lease<'a>) {
        let (number, tag) = self.enter(order);
        let lease = self.buffers.any(&mut self.random(), order.len);
        (number, tag, lease.holding(&pattern(number, order.len)))
    }

    /// How often a task is polled before it is dropped.
    pub fn polls(&self, deadline: Deadline) -> usize {
        if deadline != Deadline::NEVER && self.one_in(3) { 1 + self.below(6) } else { usize::MAX }
    }

    pub fn sent(&self, way: &str, number: usize, result: Result<(), Error>) -> bool {
        self.log(format_args!("{way} of {number}: {result:?}"));
        self.ledger().sent(number, result);
        result.map_err(|error| self.judge(error)).is_ok()
    }

    /// Sends in one of the blocking ways, and says whether that succeeded.
    pub fn send(&self, order: Order, deadline: Deadline) -> bool {
        let (world, to) = (self.comm(), rank(order.to));
        let (number, tag, data) = self.prepare(order);
        let fits = order.len <= C::ARENA;
        let (way, result) = match self.below(10) {
            0 | 1 => ("send_synchronous", world.send_synchronous(to, tag, &*data, deadline)),
            2 if fits => ("send_buffered", world.send_buffered(to, tag, &*data, deadline)),
            3 if deadline != Deadline::NEVER => ("try_send", world.try_send(to, tag, &*data)),
            4 => {
                let (head, rest) = data.split_at(self.below(data.len() + 1));
                let (body, tail) = rest.split_at(self.below(rest.len() + 1));
                ("send a list", world.send(to, tag, &Gather::new([head, body, tail]), deadline))
            }
            5 if fits => {
                let result = world.send_in_place(to, tag, data.len(), deadline, |draft| {
                    let words = self.below(data.len().min(24) / 4 + 1);
                    let (head, rest) = data.split_at(4 * words);
                    draft.write(words, rest)?;
                    if self.one_in(3) {
                        world.kernel().progress();
                    }
                    let mut head = head.as_chunks().0.iter().enumerate();
                    head.try_for_each(|(at, word)| draft.set_word(at, u32::from_le_bytes(*word)))
                });
                ("send_in_place", result)
            }
            _ => ("send", world.send(to, tag, &*data, deadline)),
        };
        let succeeded = self.sent(way, number, result);
        if succeeded && way == "send_synchronous" {
            self.ledger().messages[number].promise = Promise::Received;
        }
        succeeded
    }

    fn post(&self, wish: Wish, batch: u64) -> Receive {
        self.log(format_args!("begins to receive {wish:?}"));
        Receive {
            comm: self.current.get().0,
            from: wish.from,
            tag: wish.tag,
            turn: self.ledger().moment(),
            batch,
        }
    }

    /// A buffer that holds any message, or now and then a short one.
    fn room(&self, deadline: Deadline) -> Lease<'a> {
        let is_short =
            deadline != Deadline::NEVER && self.weather.spoilt.is_none() && self.one_in(6);
        let len = if is_short { any_len::<C>(&mut self.random()).max(2) } else { Buffers::LONGEST };
        self.buffers.any(&mut self.random(), len)
    }

    fn received(
        &self,
        way: &str,
        call: Receive,
        result: Result<Status, Error>,
        room: &[u8],
    ) -> bool {
        self.log(format_args!("{way} from {:?}, tag {:?}: {result:?}", call.from, call.tag));
        let (status, bytes) = match result {
            Ok(status) if self.is_tainted(status.source.index()) => return true,
            Ok(status) => (Some(status), &room[..status.len]),
            Err(Error::Truncated) if self.weather.spoilt.is_none() => (None, room),
            Err(error) => {
                self.judge(error);
                self.ledger().disturbed.push(call.batch);
                return false;
            }
        };
        let number = Ledger::identify(status.map(|status| status.tag.value()), bytes);
        let message = self.ledger().deliver(self.me, call, number, bytes);
        let said = status.map(|status| (status.source.index(), status.tag.value(), status.len));
        let is_right = |said| said == (message.from, message.tag, message.len);
        assert!(said.map_or(message.len > room.len(), is_right), "{result:?} for {message:?}");
        self.last_source.set(message.from);
        let is_new = message.boot >= self.first_boot[message.from].get();
        assert!(is_new, "got {message:?} from before an acknowledged restart");
        true
    }

    /// Receives in one of the blocking ways, and says whether a message came.
    pub fn receive(&self, wish: Wish, deadline: Deadline) -> bool {
        let (world, (from, tag), batch) = (self.comm(), wish.patterns(), self.ledger().moment());
        let (call, mut room) = (self.post(wish, batch), self.room(deadline));
        let (way, result) = match self.below(10) {
            0 if deadline != Deadline::NEVER => {
                let found = world.try_receive(from, tag, &mut *room);
                ("try_receive", found.and_then(|status| status.ok_or(Error::TimedOut)))
            }
            1 => {
                let probed = world.probe(from, tag, deadline);
                let narrowed = probed.map(|status| status.source);
                let result =
                    narrowed.and_then(|from| world.receive(from, tag, &mut *room, deadline));
                assert!(deadline != Deadline::NEVER || probed == result, "{probed:?}, {result:?}");
                ("probe and receive", result)
            }
            2 => {
                let first = self.below(room.len().min(80));
                let (head, rest) = room.split_at_mut(first);
                let (body, tail) = rest.split_at_mut(self.below(rest.len().min(200)));
                let mut list = Scatter::new([head, body, tail]);
                ("receive a list", world.receive(from, tag, &mut list, deadline))
            }
            3 if room.len() == Buffers::LONGEST => {
                ("receive_in_place", self.receive_in_place(wish, &mut room, deadline))
            }
            _ => ("receive", world.receive(from, tag, &mut *room, deadline)),
        };
        self.received(way, call, result, &room)
    }

    fn receive_in_place(&self, wish: Wish, room: &mut [u8], by: Deadline) -> Result<Status, Error> {
        let (from, tag) = wish.patterns();
        self.comm().receive_in_place(from, tag, by, |view| {
            let status = view.status();
            let room = room.get_mut(..status.len).ok_or(Error::TooLong)?;
            let (head, tail) = room.split_at_mut(self.below(status.len + 1));
            if self.one_in(3) {
                self.world.kernel().progress();
            }
            view.read(head.len(), tail).and_then(|()| view.read(0, head)).map(|()| status)
        })
    }

    /// Makes all these calls at once in a scope, and says whether all succeeded.
    pub fn in_scope(&self, orders: Vec<Order>, wishes: Vec<Wish>, deadline: Deadline) -> bool {
        let (batch, may_fail) = (self.ledger().moment(), deadline != Deadline::NEVER);
        let outgoing: Vec<_> =
            orders.iter().map(|order| (order.to, self.prepare(*order))).collect();
        let mut rooms: Vec<_> = wishes.iter().map(|_| self.room(deadline)).collect();
        let all_well = self.comm().scope(deadline, |scope| {
            let mut all_well = true;
            let (mut sends, mut receives) = (Vec::new(), Vec::new());
            for (wish, room) in wishes.iter().zip(&mut rooms) {
                let (call, (from, tag)) = (self.post(*wish, batch), wish.patterns());
                match scope.receive(from, tag, &mut **room) {
                    Ok(request) => receives.push((call, request)),
                    Err(failed) => all_well &= self.received("start", call, Err(failed.error), &[]),
                }
            }
            for (to, (number, tag, data)) in &outgoing {
                let started = match self.one_in(3) {
                    true => scope.send_synchronous(rank(*to), *tag, &**data),
                    false => scope.send(rank(*to), *tag, &**data),
                };
                match started {
                    Ok(request) => sends.push((*number, request)),
                    Err(failed) => all_well &= self.sent("start", *number, Err(failed.error)),
                }
            }
            if self.one_in(2) {
                self.core.pause(self.below(500) as u64);
            }
            for (number, request) in sends {
                if may_fail && self.one_in(3) {
                    request.cancel();
                }
                let result = request.wait(deadline).map(drop).map_err(Error::from);
                all_well &= self.sent("request", number, result);
            }
            while !receives.is_empty() {
                let (call, request) = receives.swap_remove(self.below(receives.len()));
                if may_fail && self.one_in(5) {
                    request.cancel();
                }
                all_well &= match request.wait(deadline) {
                    Ok((room, status)) => self.received("request", call, Ok(status), room),
                    Err(failed) => self.received("request", call, Err(failed.error), failed.buffer),
                };
            }
            Ok(all_well)
        });
        all_well.expect("every request was waited for")
    }

    /// Makes all these calls at once as futures, and says whether all succeeded.
    pub fn as_futures(&self, orders: Vec<Order>, wishes: Vec<Wish>, deadline: Deadline) -> bool {
        let (batch, world) = (self.ledger().moment(), self.comm());
        let left = &Cell::new(orders.len() + wishes.len());
        let count = move |succeeded: bool| left.set(left.get() - usize::from(succeeded));
        let sends = orders.into_iter().map(|order| -> Task<'_> {
            Box::pin(async move {
                let (number, tag, data) = self.prepare(order);
                let result = world.send_async(rank(order.to), tag, &*data).await;
                count(self.sent("send_async", number, result));
            })
        });
        let receives = wishes.into_iter().map(|wish| -> Task<'_> {
            Box::pin(async move {
                let (call, (from, tag)) = (self.post(wish, batch), wish.patterns());
                let mut room = self.room(deadline);
                let result = world.receive_async(from, tag, &mut *room).await;
                count(self.received("receive_async", call, result, &room));
            })
        });
        let tasks = sends.chain(receives).map(|task| (task, self.polls(deadline)));
        run_tasks(self.core, tasks.collect(), deadline);
        if left.get() != 0 {
            self.log(format_args!("has dropped any futures that were left"));
            self.ledger().disturbed.push(batch);
        }
        left.get() == 0
    }
}
