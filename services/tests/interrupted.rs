//! What a handler or a peer does in the middle of a call, at each point where interrupts are unmasked.
#![allow(unsafe_code)]

use std::alloc::{Layout, alloc_zeroed};
use std::cell::{Cell, RefCell};
use std::mem::MaybeUninit;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use moc_hal::{Clock, Doorbell, Mask, SharedRam};
use moc_kernel::{Any, Communicator, Deadline, Fault, Kernel, Outbox, Rank, Tag, shared_bytes};
use moc_services::{Error, Node, Receiver, Reserve, Sender, Services, WhenFull};

type Handler = Box<dyn FnOnce()>;

thread_local! {
    static NOW: Cell<u64> = const { Cell::new(0) };
    static IS_MASKED: Cell<bool> = const { Cell::new(false) };
    static OWN_RINGS: Cell<u32> = const { Cell::new(0) };
    /// A handler, and how often the mask is lifted before it runs.
    static INTERRUPT: RefCell<Option<(u32, Handler)>> = const { RefCell::new(None) };
}

/// Runs `work`, with `handler` after so many masks, and says whether it came to that.
fn interrupted<R>(
    masks: u32,
    handler: impl FnOnce() + 'static,
    work: impl FnOnce() -> R,
) -> (R, bool) {
    INTERRUPT.set(Some((masks, Box::new(handler))));
    (work(), INTERRUPT.take().is_none())
}

/// A core on which a sleep takes one tick.
#[derive(Clone, Copy)]
struct Board(usize);

impl Clock for Board {
    fn now(&self) -> u64 {
        NOW.get()
    }

    fn ticks_per_second(&self) -> u32 {
        1000
    }
}

impl Doorbell for Board {
    fn ring(&self, peer: usize) {
        OWN_RINGS.set(OWN_RINGS.get() + u32::from(peer == self.0));
    }

    fn sleep(&self, _: Deadline) {
        NOW.set(NOW.get() + 1);
    }
}

// SAFETY: it stays on one thread, whose only handler runs outside `run`.
unsafe impl Mask for Board {
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        let was_masked = IS_MASKED.replace(true);
        let result = run();
        IS_MASKED.set(was_masked);
        match INTERRUPT.take() {
            Some((0, handler)) if !was_masked => handler(),
            due => INTERRUPT.set(due.map(|(masks, it)| (masks - u32::from(!was_masked), it))),
        }
        result
    }
}

type World = Communicator<Services<3>, SharedRam<Board>>;

#[derive(Clone, Copy)]
struct Chip(*mut [u8]);

impl Chip {
    fn new() -> Self {
        let layout = Layout::from_size_align(shared_bytes::<Services<3>>(3), 64).unwrap();
        // SAFETY: its size is not 0.
        Self(std::ptr::slice_from_raw_parts_mut(unsafe { alloc_zeroed(layout) }, layout.size()))
    }

    /// Starts `rank`, or restarts it. Its last boot is not to be used again.
    fn boot(self, rank: u8) -> &'static World {
        // SAFETY: the block is leaked, and only the newest kernel of each rank uses it.
        let port = unsafe { SharedRam::new(self.0, rank, 3, Board(rank.into())) };
        Box::leak(Box::new(
            Kernel::start(Box::leak(Box::new(MaybeUninit::uninit())), port).unwrap(),
        ))
    }

    fn linked(self) -> [&'static World; 3] {
        let worlds = [0, 1, 2].map(|rank| self.boot(rank));
        link(&worlds);
        worlds
    }
}

/// Gives each the turns that a handshake takes, with no tagged call.
fn link(worlds: &[&World]) {
    worlds.iter().cycle().take(4 * worlds.len()).for_each(|world| Node::new(world).beat());
}

fn sender(world: &World, name: &str) -> Sender<u16> {
    Node::new(world).sender(name, Reserve(4), WhenFull::Wait).unwrap()
}

fn receiver(world: &World, name: &str) -> Receiver<u16> {
    Node::new(world).receiver(name).unwrap()
}

fn soon(world: &World) -> Deadline {
    world.kernel().after(Duration::from_millis(100))
}

/// Overwrites the word `index` of the first entry of `world`.
fn spoil(world: &World, index: usize, word: u32) {
    // SAFETY: it lies in the annex, which that rank no longer uses.
    unsafe { (world.kernel().annex().address() as *mut u32).add(3 + index).write(word) };
}

#[test]
fn tasks_go_on_waiting_if_a_handler_takes_the_message() {
    for masks in 0.. {
        let [near, far, _] = Chip::new().linked();
        let (log, sender) = (receiver(near, "log"), sender(far, "log"));
        link(&[near, far]);
        let task = &mut Context::from_waker(Waker::noop());
        let (mut first, mut second) = (pin!(log.receive_async()), pin!(log.receive_async()));
        assert!(first.as_mut().poll(task).is_pending() && second.as_mut().poll(task).is_pending());
        sender.try_send(&1).unwrap();
        let take = move || assert_eq!(log.for_handler().try_receive(), Ok(Some(1)));
        let (polled, has_run) = interrupted(masks, take, || second.poll(task));
        let expected = if has_run { Poll::Pending } else { Poll::Ready(Ok(1)) };
        assert_eq!((polled, first.poll(task)), (Poll::Pending, expected), "after {masks} masks");
        if !has_run {
            return assert!(masks > 0);
        }
    }
}

#[test]
fn a_send_that_refuses_finds_a_receiver_that_answers_at_any_point() {
    for (masks, makes_tagged_calls) in (0..80).map(|both| (both / 2, both % 2 == 0)) {
        let chip = Chip::new();
        let far = chip.boot(1);
        receiver(far, "stop");
        Node::new(far).announce();
        let near = chip.boot(0);
        if makes_tagged_calls {
            near.kernel().progress();
        }
        let stop = Node::new(near).sender::<u16>("stop", Reserve(1), WhenFull::Refuse).unwrap();
        let sent = interrupted(masks, || Node::new(far).beat(), || stop.send(&1, Deadline::NEVER));
        assert_eq!(sent, (Ok(()), true), "after {masks} masks");
    }
}

#[test]
fn one_channels_receipt_does_not_confirm_anothers_message() {
    let chip = Chip::new();
    let [near, far, _] = chip.linked();
    // The two ends of both channels have the same sum of offsets.
    let (unread, _, read) = (sender(near, "a"), receiver(near, "c"), sender(near, "b"));
    let (reader, _, _) = (receiver(far, "b"), sender(far, "c"), receiver(far, "a"));
    link(&[near, far]);
    [unread, read].iter().for_each(|sender| sender.try_send(&1).unwrap());
    assert_eq!(reader.try_receive(), Ok(Some(1)));
    link(&[near, chip.boot(1)]);
    let ends = [unread, read].map(|sender| (sender.flush(soon(near)), sender.unconfirmed()));
    assert_eq!(ends, [(Err(Error::Gone { peer: Rank::new(1) }), 1), (Ok(()), 0)]);
}

#[test]
fn a_handlers_messages_for_an_old_boot_are_dropped_also_while_a_third_rank_is_down() {
    let chip = Chip::new();
    let [near, _, _] = chip.linked();
    let sender = near.interrupt_sender(Box::leak(Box::new(Outbox::<_, 4>::new()))).unwrap();
    near.kernel().declare_failed(Rank::new(1)).unwrap();
    while sender.try_send(Rank::new(2), Tag::new(1), &[7u32]).is_ok() {}
    let far = chip.boot(2);
    link(&[near, far]);
    [near, far].iter().cycle().take(8).for_each(|world| _ = world.kernel().progress());
    assert_eq!(far.try_receive(Any, Any, &mut [0u32]), Ok(None));
}

#[test]
fn a_rank_that_cuts_itself_off_keeps_its_entries() {
    let world = Chip::new().boot(0);
    let (_, free) = (sender(world, "a"), Node::new(world).free_bytes());
    world.kernel().declare_failed(Rank::new(0)).unwrap();
    world.kernel().peer_state(Rank::new(0)).unwrap();
    sender(world, "a");
    assert_eq!(Node::new(world).free_bytes(), free);
}

#[test]
fn a_receiver_sleeps_beside_an_impossible_message_of_a_rank_that_is_cut_off() {
    let [near, far, _] = Chip::new().linked();
    let (log, sender) = (receiver(near, "log"), sender(far, "log"));
    link(&[near, far]);
    sender.try_send(&1).unwrap();
    near.kernel().declare_failed(Rank::new(1)).unwrap();
    // The length of the first slot.
    spoil(far, 20, 9999);
    OWN_RINGS.set(0);
    assert_eq!(log.receive(soon(near)), Err(Error::TimedOut));
    assert!(OWN_RINGS.get() < 5, "it rang itself {} times", OWN_RINGS.get());
}

#[test]
fn a_receiver_with_an_impossible_count_is_cut_off() {
    let [near, far, _] = Chip::new().linked();
    let (log, receiver) = (sender(near, "log"), receiver(far, "log"));
    link(&[near, far]);
    log.try_send(&1).unwrap();
    assert_eq!(receiver.try_receive(), Ok(Some(1)));
    // The count in the last lane, which is rank 0's.
    spoil(far, 20 + 3 * 9 - 1, 12345);
    let failed = Error::Failed { peer: Rank::new(1), fault: Fault::BadAnnex };
    assert_eq!(log.send(&2, soon(near)), Err(failed));
}
