//! A target's side of the orders. It is a job, so it runs within any call that makes progress.

use core::cell::{Cell, UnsafeCell};
use core::ffi::c_int;
use core::task::Context;

use moc_kernel::Rank;
use moc_kernel::raw::Mode;

use super::order::{DONE, Header, Located, MISSED, OrderRoom, Run, Topic};
use super::order::{VALUE_BYTES, ValueRoom, Verdict, What};
use super::queue::{Place, Purpose};
use super::reach::Location;
use super::state::{Set, Window};
use crate::datatype::Message;
use crate::error::Result;
use crate::memory::Boxed;
use crate::request::{self, Action, Job, Request};
use crate::settings::RANKS;
use crate::status::Status;
use crate::table::{Entry, Shared};

/// The most steps in one pass, so that a flood of orders lets the rank's own call end.
const BATCH: usize = 64;

/// A send or a receive of the server's, from its start until it has ended.
#[derive(Default)]
struct Slot(UnsafeCell<Option<Request>>);

impl Slot {
    fn get(&self) -> Option<&Request> {
        // SAFETY: it changes only in `start`, while no reference from here is kept.
        unsafe { (*self.0.get()).as_ref() }
    }

    fn has_ended(&self) -> bool {
        self.get().is_none_or(Request::has_ended)
    }

    /// A peer that is lost needs no answer, so a failure only leaves the slot empty.
    ///
    /// # Safety
    ///
    /// The slot [`has_ended`](Self::has_ended), and the message is valid until it has again.
    unsafe fn start(&self, window: &Window, message: Message, action: Action) {
        // SAFETY: the kernel has let go of the last request, and a server never moves.
        let slot = unsafe { &mut *self.0.get() };
        let request = slot.insert(Request::apart(window.comm.entry(), message, action));
        if Request::start(request, action).is_err() {
            *slot = None;
        }
    }
}

struct Server {
    receive: Slot,
    send: Slot,
    /// The receive is for an order, and not for the bytes that follow one.
    is_listening: Cell<bool>,
    /// The origins that wait for their lock, and those that want it exclusive.
    waiting: Cell<Set>,
    exclusive: Cell<Set>,
    /// What each origin has yet to hear of its orders.
    verdicts: [Cell<Verdict>; RANKS],
    order: UnsafeCell<OrderRoom>,
    answer: UnsafeCell<ValueRoom>,
    window: Shared<Window>,
}

/// Serves `window` until it is closing.
pub fn start(window: &'static Entry<Window>) -> Result {
    let server = Boxed::new(Server {
        receive: Slot::default(),
        send: Slot::default(),
        is_listening: false.into(),
        waiting: Cell::default(),
        exclusive: Cell::default(),
        verdicts: [const { Cell::new(DONE) }; RANKS],
        order: OrderRoom::new().into(),
        answer: ValueRoom::new().into(),
        window: window.share(),
    })?;
    // SAFETY: it is only a coercion.
    let job = unsafe { server.unsize::<dyn Job>(|job| job) };
    // The request's entry stands for the kernel's receive that the server keeps posted.
    request::for_job(window.comm.entry(), job, false).map(|_| window.is_served.set(true))
}

impl Server {
    fn place(&self, purpose: Purpose, rank: usize) -> Place<'_> {
        Place { window: &self.window, owner: self.window.rank, purpose, rank }
    }

    /// The address of a run, if it is within the window.
    fn find(&self, [offset, len]: Run) -> Option<(*mut u8, usize)> {
        let (offset, len) = (offset.try_into().ok()?, len.try_into().ok()?);
        self.window.attached.borrow().around(offset, len)?;
        Some((self.window.base.wrapping_add(offset), len))
    }

    /// # Safety
    ///
    /// The last send has ended, and the bytes are the window's or the answer's room.
    unsafe fn send(&self, origin: usize, topic: Topic, (start, len): (*mut u8, usize)) {
        if self.window.check_link(origin).is_err() {
            return;
        }
        let action = Action::Send(Some((Rank::new(origin as u8), topic.into())), Mode::Standard);
        // SAFETY: both last while the server runs, which writes neither before the send has ended.
        unsafe { self.send.start(&self.window, Message::bytes(start, len), action) };
    }

    /// Does one thing, if there is any to do.
    fn step(&self) -> bool {
        if !self.send.has_ended() {
            return false;
        }
        // SAFETY: the last send has ended, and the search stops at the first that starts.
        if self.waiting.get().iter().any(|origin| unsafe { self.answer_lock(origin) }) {
            return true;
        }
        if !self.receive.has_ended() {
            return false;
        }
        let (status, order) = (Cell::new(Status::EMPTY), self.order.get().cast::<u8>());
        let received = self.receive.get().filter(|_| self.is_listening.get());
        if received.is_some_and(|receive| receive.report(Some(&status)).is_ok()) {
            // SAFETY: the receive has written that many bytes, and the last send has ended.
            return unsafe { self.take(status.get().source, order, status.get().bytes()) };
        }
        self.listen()
    }

    /// Grants `origin` its lock, or refuses it if a lost rank is ahead. It says whether it did either.
    ///
    /// # Safety
    ///
    /// The last send has ended.
    unsafe fn answer_lock(&self, origin: usize) -> bool {
        let (place, answer) = (self.place(Purpose::Epoch, origin), self.answer.get().cast::<u8>());
        let len = match place.poll(self.exclusive.get().has(origin)) {
            Ok(None) => 0,
            Ok(Some(ahead)) if self.window.check_alive(ahead).is_err() => {
                let _ = place.release();
                // SAFETY: the answer's room is free.
                unsafe { answer.write(ahead as u8) };
                1
            }
            _ => return false,
        };
        self.waiting.update(|set| set.with(origin, false));
        // SAFETY: the last send has ended, and this one is in the answer's room.
        unsafe { self.send(origin, Topic::Grant, (answer, len)) };
        true
    }

    /// Says whether the receive has started.
    fn listen(&self) -> bool {
        let action = Action::Receive(Some((None, Some(Topic::Order.into()))));
        self.is_listening.set(true);
        // SAFETY: only a step that has seen the last receive end comes here, and the room is free.
        unsafe {
            let room = Message::bytes(self.order.get().cast(), size_of::<OrderRoom>());
            self.receive.start(&self.window, room, action);
        }
        self.receive.get().is_some()
    }

    /// Carries out an order, unless it has to wait for its turn. It says which.
    ///
    /// # Safety
    ///
    /// The order's room starts with `len` bytes, and the last send has ended.
    unsafe fn take(&self, origin: c_int, order: *mut u8, len: usize) -> bool {
        let (origin, answer) = (origin as usize, self.answer.get().cast::<u8>());
        let Some(verdict) = self.verdicts.get(origin) else { return self.listen() };
        // SAFETY: any bytes make a header.
        let header = (len >= size_of::<Header>()).then(|| unsafe { order.cast::<Header>().read() });
        let header = header.filter(|it| it.bytes() == len && usize::from(it.len) <= VALUE_BYTES);
        let Some((header, what)) = header.and_then(|it| Some((it, it.what()?))) else {
            verdict.set(MISSED);
            return self.listen();
        };
        // SAFETY: the order's length shows that it has them.
        let runs = unsafe {
            core::slice::from_raw_parts(order.add(size_of::<Header>()).cast(), header.runs.into())
        };
        let first = || runs.first().and_then(|run| self.find(*run));
        let none = (answer, 0);
        let reply = match what {
            What::Update | What::Exchange => {
                let turn = header.update().is_atomic.then(|| self.place(Purpose::Atomic, origin));
                // A rank that is lost will never give up its turn, and may have left a value half written.
                let ahead = turn.and_then(|turn| turn.poll(true).ok().flatten());
                if ahead.is_some_and(|ahead| self.window.check_alive(ahead).is_ok()) {
                    return false;
                }
                let result = (what == What::Exchange).then_some(answer);
                // SAFETY: the values follow the runs, and the answer's room is free.
                let update =
                    || unsafe { self.update(&header, runs, order.add(header.values_at()), result) };
                let done = ahead.is_none().then(update).flatten();
                turn.map(|turn| turn.release());
                if done.is_none() {
                    verdict.set(ahead.map_or(MISSED, |lost| lost as u8));
                }
                result.map(|answer| (answer, done.map_or(0, |()| header.len.into())))
            }
            // The origin's next boot would never send the bytes.
            What::Deposit if self.window.check_link(origin).is_err() => None,
            What::Deposit => {
                let (start, len) = first().unwrap_or_else(|| {
                    verdict.set(MISSED);
                    none
                });
                let from = (Some(Rank::new(origin as u8)), Some(Topic::Bulk.into()));
                self.is_listening.set(false);
                // SAFETY: the order's receive has ended, and the run is within the window.
                unsafe {
                    let run = Message::bytes(start, len);
                    self.receive.start(&self.window, run, Action::Receive(Some(from)));
                }
                return true;
            }
            What::Fetch => Some(first().unwrap_or(none)),
            What::Locate => {
                Some(runs.first().and_then(|run| self.locate(*run)).map_or(none, |it| {
                    // SAFETY: the answer's room is free, and long and aligned enough.
                    unsafe { answer.cast::<Located>().write(it) };
                    (answer, size_of::<Located>())
                }))
            }
            What::LockShared | What::LockExclusive => {
                self.exclusive.update(|set| set.with(origin, what == What::LockExclusive));
                self.waiting.update(|set| set.with(origin, true));
                None
            }
            What::Confirm | What::Unlock => {
                if what == What::Unlock {
                    let _ = self.place(Purpose::Epoch, origin).release();
                }
                // SAFETY: the answer's room is free.
                unsafe { answer.write(verdict.replace(DONE)) };
                Some((answer, 1))
            }
        };
        // SAFETY: the last send has ended, and each reply is in the answer's room or the window.
        reply.inspect(|reply| unsafe { self.send(origin, Topic::Answer, *reply) });
        self.listen();
        true
    }

    fn locate(&self, [offset, len]: Run) -> Option<Located> {
        let attached = self.window.attached.borrow();
        let range = attached.around(offset.try_into().ok()?, len.try_into().ok()?)?;
        let start = self.window.base.wrapping_add(range.start);
        let [len, region, place] =
            bytemuck::cast(Location::of(self.window.kernel, start, range.len()));
        Some([range.start as u64, len, region, place])
    }

    /// Updates the runs by way of a packed copy, unless one is outside the window.
    ///
    /// # Safety
    ///
    /// `values` has the header's values, and any `result` room for as many.
    unsafe fn update(
        &self,
        header: &Header,
        runs: &[Run],
        values: *mut u8,
        result: Option<*mut u8>,
    ) -> Option<()> {
        let (update, len, mut room) = (header.update(), header.len.into(), ValueRoom::new());
        let each = |visit: &dyn Fn(*mut u8, usize, usize)| {
            let whole = runs.iter().try_fold(0, |done: usize, run| {
                let (start, bytes) = self.find(*run)?;
                let now = bytes.min(len - done);
                visit(start, done, now);
                Some(done + now)
            });
            whole.filter(|whole| *whole == len).map(drop)
        };
        if runs.len() > 1 {
            each(&|_, _, _| {})?;
        }
        // SAFETY: each run is within the window, and together they are cut off at `len`.
        unsafe {
            let mut new = values;
            if update.reads() || result.is_some() {
                new = room.start();
                each(&|run, done, now| run.copy_to(new.add(done), now))?;
                let [origin, target] = [values, new].map(|start| Message::bytes(start, len));
                update.apply(&origin, &target, result.map(|it| Message::bytes(it, len)).as_ref());
            }
            if update.writes() {
                each(&|run, done, now| run.copy_from(new.add(done), now))?;
            }
        }
        Some(())
    }
}

impl Job for Server {
    fn advance(&self, task: &mut Context<'_>) -> bool {
        if self.window.is_closing.get() {
            // Every live origin has had its answers, so the send only has to be seen to end.
            self.receive.get().inspect(|receive| receive.give_up());
            self.window.is_served.set(!self.send.has_ended());
            return self.window.is_served.get();
        }
        if (0..BATCH).take_while(|_| self.step()).count() != 0 {
            task.waker().wake_by_ref();
        }
        true
    }

    fn has_ended(&self) -> bool {
        self.window.is_closing.get() && !self.window.is_served.get()
    }

    fn report(&self, _: Option<&Cell<Status>>) -> Result {
        Ok(())
    }

    fn cancel(&self) -> Result {
        Ok(())
    }
}
