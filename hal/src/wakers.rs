//! The half of a doorbell that is the same on every chip: who waits for a ring.

use core::cell::{Cell, RefCell};
use core::fmt;
use core::task::Waker;

use heapless::Deque;

use crate::{Mask, RingHandler, barrier};

/// The tasks and the blocking call that wait for one core's doorbell interrupt.
///
/// Keep it in a static. The interrupt's handler clears the bell and calls [`wake`](Self::wake),
/// and the port's [`Doorbell`](crate::Doorbell) hands over three methods:
///
/// ```
/// use core::task::Waker;
/// use moc_hal::{Deadline, Doorbell, Mask, RingHandler, Wakers};
/// # mod chip {
/// #     pub fn raise_bell(_: usize) {}
/// #     pub fn clear_bell() {}
/// #     pub fn wait_for_interrupt() {}
/// #     pub fn without_interrupts<R>(run: impl FnOnce() -> R) -> R { run() }
/// # }
///
/// struct Port;
/// static WAKERS: Wakers<Port> = Wakers::new(Port);
///
/// fn doorbell_handler() {
///     chip::clear_bell();
///     WAKERS.wake();
/// }
///
/// impl Doorbell for Port {
///     fn ring(&self, peer: usize) { chip::raise_bell(peer) }
///     // A periodic tick ends this sleep too. Without one, set an alarm for the deadline.
///     fn sleep(&self, _: Deadline) { WAKERS.sleep(chip::wait_for_interrupt) }
///     fn register_waker(&self, waker: &Waker) { WAKERS.register(waker) }
///     fn on_ring(&self, handler: &'static dyn RingHandler) { WAKERS.on_ring(handler) }
/// }
///
/// // SAFETY: each core has an image of its own, and this masks its interrupts.
/// unsafe impl Mask for Port {
///     fn masked<R>(&self, run: impl FnOnce() -> R) -> R { chip::without_interrupts(run) }
/// }
/// ```
///
/// `TASKS`, at least 1, is how many tasks can sleep at once. A further one takes the place of the
/// oldest, which is woken. So no wake is lost, but while more than `TASKS` tasks wait, they poll.
pub struct Wakers<M, const TASKS: usize = 16> {
    mask: M,
    waiting: RefCell<Deque<Waker, TASKS>>,
    /// The handler has taken a ring, so the bell no longer shows it to the next sleep.
    was_rung: Cell<bool>,
    handler: Cell<Option<&'static dyn RingHandler>>,
}

// SAFETY: the cells are used only within `mask.masked`, where no other code that can get at this
// value runs, a `Waker` may be sent, and a `RingHandler` is `Sync`.
unsafe impl<M: Mask + Sync, const TASKS: usize> Sync for Wakers<M, TASKS> {}

impl<M: Mask, const TASKS: usize> Wakers<M, TASKS> {
    /// Nobody waits yet. `mask` holds off the doorbell's interrupt.
    pub const fn new(mask: M) -> Self {
        Self {
            mask,
            waiting: RefCell::new(Deque::new()),
            was_rung: Cell::new(false),
            handler: Cell::new(None),
        }
    }

    /// A waker's own code, its clone and drop included, must run outside this: it may come back.
    fn with<R>(&self, change: impl FnOnce(&mut Deque<Waker, TASKS>) -> R) -> R {
        self.mask.masked(|| change(&mut self.waiting.borrow_mut()))
    }

    /// Keeps `waker` for the next [`wake`](Self::wake). A task that is already kept takes no
    /// second place.
    pub fn register(&self, waker: &Waker) {
        let mut spare = Some(waker.clone());
        let displaced = self.with(|waiting| {
            if waiting.iter().any(|known| known.will_wake(waker)) {
                return None;
            }
            // The oldest is the likeliest to have stopped waiting, and then nobody has to poll.
            let oldest = if waiting.is_full() { waiting.pop_front() } else { None };
            spare = spare.take().and_then(|clone| waiting.push_back(clone).err());
            oldest
        });
        if let Some(oldest) = displaced {
            oldest.wake();
        }
    }

    /// Has every [`wake`](Self::wake) run `handler`, in place of any earlier one. A new handler also
    /// runs at once, for the rings that were taken before it came.
    pub fn on_ring(&self, handler: &'static dyn RingHandler) {
        let earlier = self.mask.masked(|| self.handler.replace(Some(handler)));
        if !earlier.is_some_and(|earlier| core::ptr::addr_eq(earlier, handler)) {
            handler.rung();
        }
    }

    /// Forgets the handler. Firmware that starts a second kernel without initialising its statics
    /// calls this first, or the old kernel would go on writing to the window.
    pub fn clear_handler(&self) {
        self.mask.masked(|| self.handler.set(None));
    }

    /// Runs the handler, if there is one, and wakes nobody. It is for a port whose sleep clears the
    /// bell itself and knows that no task waits.
    #[inline]
    pub fn run_handler(&self) {
        if let Some(handler) = self.mask.masked(|| self.handler.get()) {
            handler.rung();
        }
    }

    /// Runs the handler, wakes every task that is kept, and ends the current or the next
    /// [`sleep`](Self::sleep). Call it after clearing the bell, so that a ring in between is not lost.
    pub fn wake(&self) {
        // The tasks' loads must not overtake the clearing.
        barrier::complete();
        self.run_handler();
        let kept = self.with(|waiting| {
            self.was_rung.set(true);
            waiting.len()
        });
        // A task that registers again meanwhile waits for the next ring.
        (0..kept).map_while(|_| self.with(Deque::pop_front)).for_each(Waker::wake);
    }

    /// Calls `wait` with interrupts masked, unless [`wake`](Self::wake) was called since the last
    /// sleep. `wait` must return once an interrupt is pending, as `wfi` does on Arm and RISC-V.
    #[inline]
    pub fn sleep(&self, wait: impl FnOnce()) {
        self.mask.masked(|| {
            if !self.was_rung.get() {
                wait();
            }
        });
        // The handler has run by now, and the kernel looks at shared memory after this.
        self.mask.masked(|| self.was_rung.set(false));
    }
}

impl<M, const TASKS: usize> fmt::Debug for Wakers<M, TASKS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Wakers").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    extern crate std;

    use std::sync::Arc;
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
    use std::task::Wake;

    use super::*;

    /// A core whose doorbell interrupt is taken when the mask is lifted.
    #[derive(Default)]
    struct Core {
        is_masked: Cell<bool>,
        is_pending: Cell<bool>,
    }

    std::thread_local! {
        static WAKERS: Wakers<Core, 2> = Wakers::new(Core::default());
    }

    // SAFETY: it is not `Sync`, and the handler runs only once `run` has returned.
    unsafe impl Mask for Core {
        fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
            let was_masked = self.is_masked.replace(true);
            let result = run();
            self.is_masked.set(was_masked);
            if !was_masked && self.is_pending.take() {
                ring();
            }
            result
        }
    }

    #[derive(Default)]
    struct Task {
        wakes: AtomicU32,
        waits_again: bool,
    }

    impl Wake for Task {
        fn wake(self: Arc<Self>) {
            assert!(!WAKERS.with(|wakers| wakers.mask.is_masked.get()));
            self.wakes.fetch_add(1, Relaxed);
            if self.waits_again {
                register(&self);
            }
        }
    }

    fn register(task: &Arc<Task>) {
        WAKERS.with(|wakers| wakers.register(&task.clone().into()));
    }

    fn ring() {
        WAKERS.with(Wakers::wake);
    }

    fn wakes<const N: usize>(tasks: &[Arc<Task>; N]) -> [u32; N] {
        tasks.each_ref().map(|task| task.wakes.load(Relaxed))
    }

    /// Whether a sleep waits. If it does, a ring ends it.
    fn sleep_waits() -> bool {
        let mut waited = false;
        WAKERS.with(|wakers| {
            wakers.sleep(|| {
                assert!(wakers.mask.is_masked.get());
                wakers.mask.is_pending.set(true);
                waited = true;
            });
        });
        waited
    }

    #[test]
    fn a_task_sleeps_until_the_next_ring_and_is_woken_once() {
        let tasks: [Arc<Task>; 2] = Default::default();
        tasks.iter().chain(&tasks).for_each(register);
        assert_eq!(wakes(&tasks), [0, 0]);
        ring();
        ring();
        assert_eq!(wakes(&tasks), [1, 1]);
        assert!(tasks.iter().all(|task| Arc::strong_count(task) == 1));
    }

    #[test]
    fn a_task_too_many_displaces_the_oldest_and_no_wake_is_lost() {
        let tasks: [Arc<Task>; 3] = Default::default();
        tasks.iter().for_each(register);
        assert_eq!(wakes(&tasks), [1, 0, 0]);
        ring();
        assert_eq!(wakes(&tasks), [1, 1, 1]);
    }

    #[test]
    fn a_task_that_registers_as_it_is_woken_waits_for_the_next_ring() {
        let tasks = [Arc::new(Task { waits_again: true, ..Task::default() })];
        register(&tasks[0]);
        ring();
        assert_eq!(wakes(&tasks), [1]);
        ring();
        assert_eq!(wakes(&tasks), [2]);
    }

    /// Counts its runs, and notes how often its task had been woken at the last.
    #[derive(Default)]
    struct Handler {
        runs: AtomicU32,
        task: Arc<Task>,
        wakes_seen: AtomicU32,
    }

    impl RingHandler for Handler {
        fn rung(&self) {
            assert!(!WAKERS.with(|wakers| wakers.mask.is_masked.get()));
            self.runs.fetch_add(1, Relaxed);
            self.wakes_seen.store(self.task.wakes.load(Relaxed), Relaxed);
        }
    }

    fn install() -> &'static Handler {
        let handler = &*std::boxed::Box::leak(std::boxed::Box::<Handler>::default());
        (0..2).for_each(|_| WAKERS.with(|wakers| wakers.on_ring(handler)));
        handler
    }

    #[test]
    fn a_handler_runs_when_it_is_new_and_at_each_ring_ahead_of_the_tasks() {
        let handler = install();
        assert_eq!(handler.runs.load(Relaxed), 1);
        register(&handler.task);
        ring();
        let counts = [&handler.runs, &handler.wakes_seen, &handler.task.wakes];
        assert_eq!(counts.map(|count| count.load(Relaxed)), [2, 0, 1]);
    }

    #[test]
    fn a_handler_that_is_replaced_or_cleared_runs_no_more() {
        let handlers = [install(), install()];
        ring();
        WAKERS.with(Wakers::clear_handler);
        ring();
        assert_eq!(handlers.map(|handler| handler.runs.load(Relaxed)), [1, 2]);
    }

    #[test]
    fn a_ring_that_the_handler_took_before_a_sleep_ends_just_that_sleep() {
        ring();
        assert_eq!([sleep_waits(), sleep_waits()], [false, true]);
    }

    #[test]
    fn a_ring_during_a_sleep_wakes_the_tasks_and_does_not_end_the_next_sleep() {
        let tasks: [Arc<Task>; 1] = Default::default();
        register(&tasks[0]);
        assert_eq!([sleep_waits(), sleep_waits()], [true, true]);
        assert_eq!(wakes(&tasks), [1]);
    }
}
