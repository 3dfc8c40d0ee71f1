//! Frames, long messages, streams, logs and crash reports.

use std::cell::Cell;

use moc_hal::{Deadline, Hal};
use moc_services::raw::{Frame, FrameReceiver, FrameSender, Named};
use moc_services::{
    Event, Listener, LongSender, Node, Plain, Registers, Reserve, Stream, WhenSlow, long_endpoint,
    report_fault,
};

use crate::port::{Start, World, explore_after, restart};
use crate::{LOOSE, NEVER, NOW, SENDER};

type Word = Plain<u32>;

/// The typed ends would make references to the model's windows, which are only addresses.
const FRAMES: Named<'_> = Named { name: b"audio", fingerprint: 0, longest: 4 };

/// Five bytes take two pieces.
type Pair = [u8; 5];

long_endpoint!(Invert: Pair => Pair, piece = 8);

/// Hears of the other rank's end.
fn settle(world: &World) {
    Node::new(world).select(&[], NOW).unwrap_err();
}

fn frame_sender(world: &World) -> FrameSender {
    FrameSender::declare(Node::new(world), FRAMES, 1).ok().unwrap()
}

fn frame_receiver(world: &World) -> FrameReceiver {
    FrameReceiver::declare(Node::new(world), FRAMES).ok().unwrap()
}

/// A frame that holds `word`, if there is room.
fn fill(world: &World, word: u32, deadline: Deadline) -> Option<Frame> {
    let frame = frame_sender(world).reserve(4, Some(&deadline)).ok()?;
    // SAFETY: it is a word of this rank's window, which has just been reserved.
    unsafe { world.kernel().hal().store(frame.bytes.addr(), word) };
    Some(frame)
}

/// Sends such a frame, and says whether it could.
fn send(world: &World, word: u32, deadline: Deadline) -> bool {
    // SAFETY: that sender has reserved it.
    let send = |frame| unsafe { frame_sender(world).send(&frame, Some(&deadline)) }.is_ok();
    fill(world, word, deadline).is_some_and(send)
}

/// Takes a frame if one comes, and gives the word that it has after `meanwhile`.
fn read(world: &World, until: Option<&Deadline>, meanwhile: impl FnOnce()) -> Option<u32> {
    let receiver = frame_receiver(world);
    let frame = receiver.take(until);
    meanwhile();
    // SAFETY: it is a word of the sender's window, which that receiver has taken.
    frame.ok().map(|frame| unsafe {
        let word = world.kernel().hal().load(frame.bytes.addr());
        receiver.give_back(&frame);
        word
    })
}

fn bind_frame_receiver(world: &World) {
    let _ = frame_receiver(world).has_frame();
    settle(world);
}

#[test]
fn a_frames_slot_changes_hands_in_order_and_wakes_both_ends() {
    let prepare = |world: &World| {
        let _ = frame_sender(world).has_room(4);
        settle(world);
    };
    let lend = |world: &World| (1..=2).for_each(|word| assert!(send(world, word, NEVER)));
    let receive = |world: &World| {
        (1..=2).for_each(|word| assert_eq!(read(world, Some(&NEVER), || ()), Some(word)))
    };
    explore_after([prepare, bind_frame_receiver], 1, Start::Linked, [lend, receive]);
}

#[test]
fn a_senders_next_boot_fills_a_slot_only_once_the_old_frame_there_is_given_back() {
    let prepare = |world: &World| {
        settle(world);
        send(world, 7, NOW);
    };
    let overwrite = |world: &World| restart(world, |world| _ = fill(world, 8, NEVER).unwrap());
    let receive = |world: &World| {
        let mut watch = Node::new(world).watch();
        let relink = || {
            while !matches!(watch.next(NEVER), Ok(Event::Restarted { .. })) {}
            world.kernel().acknowledge_restart(SENDER).unwrap();
            world.kernel().wait_for_peer(SENDER, NEVER).unwrap();
        };
        assert!(matches!(read(world, None, relink), None | Some(7)));
    };
    explore_after([prepare, bind_frame_receiver], 0, LOOSE, [overwrite, receive]);
}

fn long_sender(world: &World) -> LongSender<Pair> {
    Node::new(world).long_sender("files", Reserve(1), 8).unwrap()
}

#[test]
fn a_long_message_comes_whole_after_one_that_may_have_been_given_up() {
    let prepare = |world: &World| {
        let _ = long_sender(world).flush(NOW);
        settle(world);
    };
    let send = |world: &World| {
        let _ = long_sender(world).send(&[1; 5], NOW);
        long_sender(world).send(&[2; 5], NEVER).unwrap();
    };
    let bind = |world: &World| {
        let _ = Node::new(world).long_receiver::<Pair>("files", &mut []).unwrap().receive(NOW);
    };
    let receive = |world: &World| {
        let mut buffer = [0; 5];
        let mut receiver = Node::new(world).long_receiver::<Pair>("files", &mut buffer).unwrap();
        let first = receiver.receive(NEVER).unwrap();
        assert!(first == [2; 5] || first == [1; 5] && receiver.receive(NEVER) == Ok([2; 5]));
    };
    explore_after([prepare, bind], 2, Start::Linked, [send, receive]);
}

#[test]
fn a_long_call_and_its_reply_are_whole() {
    let prepare = |world: &World| {
        Node::new(world).long_client::<Invert>().unwrap();
        settle(world);
    };
    let call = |world: &World| {
        let client = Node::new(world).long_client::<Invert>().unwrap();
        assert_eq!(client.call_into(&[7; 5], &mut [0; 5], NEVER), Ok([!7; 5]));
    };
    let bind =
        |world: &World| _ = Node::new(world).long_server::<Invert>(&mut []).unwrap().next(NOW);
    let serve = |world: &World| {
        let mut buffer = [0; 5];
        let mut server = Node::new(world).long_server::<Invert>(&mut buffer).unwrap();
        let (request, responder) = server.next(NEVER).unwrap();
        responder.reply(&request.map(|byte| !byte), NEVER).unwrap();
    };
    explore_after([prepare, bind], 1, Start::Linked, [call, serve]);
}

thread_local! {
    /// The listener of the preparation, which has to last. All of loom's threads are one of the host's.
    static LISTENER: Cell<Option<Listener<Word>>> = const { Cell::new(None) };
}

fn stream<const WAITS: bool>(world: &World) -> Stream<Word> {
    let when_slow = if WAITS { WhenSlow::Wait } else { WhenSlow::Overwrite };
    Node::new(world).stream("events", Reserve(1), when_slow).unwrap()
}

/// Two events go through one slot, and each is its number.
fn publish_twice<const WAITS: bool>(preemptions: usize) {
    let prepare = |world: &World| {
        stream::<WAITS>(world);
        settle(world);
    };
    let publish = |world: &World| {
        (1..=2).for_each(|word| stream::<WAITS>(world).publish(&Plain(word), NEVER).unwrap());
    };
    let bind = |world: &World| {
        let mut listener = Node::new(world).listener("events").unwrap();
        listener.next(NOW).unwrap_err();
        LISTENER.set(Some(listener));
    };
    let listen = |_: &World| {
        let (mut listener, mut last) = (LISTENER.take().unwrap(), 0);
        while last != 2 {
            let item = listener.next(NEVER).unwrap();
            assert!(item.value.0 == last + 1 + item.missed && (item.missed == 0 || !WAITS));
            last = item.value.0;
        }
    };
    explore_after([prepare, bind], preemptions, Start::Linked, [publish, listen]);
}

#[test]
fn a_stream_that_waits_reuses_a_slot_only_after_its_listener_and_wakes_both_ends() {
    publish_twice::<true>(1);
}

#[test]
fn an_event_that_is_being_overwritten_is_counted_and_not_read() {
    publish_twice::<false>(1);
}

#[test]
fn a_logs_ring_is_reused_only_after_its_reader_who_is_woken_for_a_frame_or_a_drop() {
    let prepare = |world: &World| {
        Node::new(world).log_writer(64).unwrap().count_dropped(0);
        settle(world);
    };
    let write = |world: &World| {
        (1..=2).for_each(|byte| Node::new(world).log_writer(64).unwrap().write(&[byte; 32], true));
    };
    let bind =
        |world: &World| _ = Node::new(world).log_reader().unwrap().forward(NOW, |_, _, _| ());
    let forward = |world: &World| {
        let (reader, mut frames, mut drops) = (Node::new(world).log_reader().unwrap(), 0, 0);
        while frames + drops != 2 {
            let check = |_, frame: &[u8], dropped| {
                (frames, drops) = (frames + u32::from(!frame.is_empty()), drops + dropped);
                assert!(frame.is_empty() || frame == [frames as u8; 32]);
            };
            reader.forward(NEVER, check).unwrap();
        }
    };
    explore_after([prepare, bind], 2, Start::Linked, [write, forward]);
}

#[test]
fn a_crash_wakes_its_supervisor_with_a_whole_report() {
    const REGISTERS: Registers = Registers { pc: 7, status: 0, address: 0 };
    // SAFETY: it is this core's port, and nothing runs afterwards.
    let crash = |world: &World| unsafe { report_fault(world.kernel().hal(), "", REGISTERS) };
    let supervise = |world: &World| {
        let crash = Node::new(world).crashes().next(NEVER).unwrap();
        assert_eq!((crash.cause.registers(), crash.is_halted), (Some(REGISTERS), true));
    };
    explore_after([settle; 2], 2, LOOSE, [crash, supervise]);
}

#[test]
fn a_listener_that_is_declared_during_a_publication_gets_it() {
    let prepare = |world: &World| {
        stream::<false>(world);
        settle(world);
    };
    let publish = |world: &World| stream::<false>(world).publish(&Plain(7), NEVER).unwrap();
    let listen = |world: &World| {
        let item = Node::new(world).listener::<Word>("events").unwrap().next(NEVER);
        assert_eq!(item.map(|it| it.value), Ok(Plain(7)));
    };
    explore_after([prepare, |_| {}], 0, LOOSE, [publish, listen]);
}

#[test]
fn a_reader_that_is_declared_while_a_frame_is_logged_gets_it() {
    let prepare = |world: &World| _ = Node::new(world).log_writer(64).unwrap();
    let write = |world: &World| Node::new(world).log_writer(64).unwrap().write(&[7], true);
    let forward = |world: &World| {
        let reader = Node::new(world).log_reader().unwrap();
        reader.forward(NEVER, |_, frame, _| assert_eq!(frame, [7])).unwrap();
    };
    explore_after([prepare, |_| {}], 0, LOOSE, [write, forward]);
}
