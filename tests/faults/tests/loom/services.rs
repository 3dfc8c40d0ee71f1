//! The services, from the first look of each end for the other.

use moc_kernel::PeerState;
use moc_services::{
    Client, Error, Node, Plain, Publisher, Receiver, Reserve, Sender, Server, Subscriber, WhenFull,
    endpoint,
};

use crate::port::{Start, World, explore_after, restart};
use crate::{LOOSE, NEVER, NOW, SENDER};

type Word = Plain<u32>;

endpoint!(Invert: Word => Word, calls = 1);

/// Has each rank declare its end beforehand, and hear of the other's. To declare again gives the same.
macro_rules! model {
    ($preemptions:literal, $($end:ident => $program:ident),*) => {
        model!($preemptions, Start::Linked; $($end => $program),*)
    };
    ($preemptions:literal, $start:expr; $($end:ident => $program:ident),*) => {
        explore_after(
            [$(|world| {
                $end(world);
                Node::new(world).select(&[], NOW).unwrap_err();
            }),*],
            $preemptions,
            $start,
            [$(|world| $program($end(world))),*],
        )
    };
}

fn sender(world: &World) -> Sender<Word> {
    Node::new(world).sender("log", Reserve(1), WhenFull::Wait).unwrap()
}

fn receiver(world: &World) -> Receiver<Word> {
    Node::new(world).receiver("log").unwrap()
}

fn client(world: &World) -> Client<Invert> {
    Node::new(world).client().unwrap()
}

fn server(world: &World) -> Server<Invert> {
    Node::new(world).server().unwrap()
}

fn publisher(world: &World) -> Publisher<Word> {
    Node::new(world).publisher("speed").unwrap()
}

fn subscriber(world: &World) -> Subscriber<Word> {
    Node::new(world).subscriber("speed").unwrap()
}

#[test]
fn a_channels_slot_changes_hands_in_order_and_wakes_both_ends() {
    fn send(log: Sender<Word>) {
        (1..=2).for_each(|word| log.send(&Plain(word), NEVER).unwrap());
    }
    fn receive(log: Receiver<Word>) {
        (1..=2).for_each(|word| assert_eq!(log.receive(NEVER), Ok(Plain(word))))
    }
    model!(1, sender => send, receiver => receive);
}

#[test]
fn a_call_and_its_reply_are_whole() {
    fn call(invert: Client<Invert>) {
        assert_eq!(invert.call(&Plain(7), NEVER), Ok(Plain(!7)));
    }
    fn serve(invert: Server<Invert>) {
        let (Plain(word), responder) = invert.next(NEVER).unwrap();
        responder.reply(&Plain(!word));
    }
    model!(1, client => call, server => serve);
}

#[test]
fn a_withdrawn_call_that_was_taken_may_have_run() {
    thread_local! {
        /// Whether the last run's client has said "not run", and its server has taken the call.
        static OUTCOME: std::cell::Cell<[Option<bool>; 2]> = const { std::cell::Cell::new([None; 2]) };
    }
    fn note(side: usize, it: bool) {
        let mut both = OUTCOME.get();
        both[side] = Some(it);
        assert_ne!(both, [Some(true); 2]);
        OUTCOME.set(if both.contains(&None) { both } else { [None; 2] });
    }
    fn call(invert: Client<Invert>) {
        note(0, invert.call(&Plain(7), NOW).is_err_and(|failed| !failed.may_have_run));
    }
    fn serve(invert: Server<Invert>) {
        note(1, invert.try_next().is_some());
    }
    model!(2, client => call, server => serve);
}

#[test]
fn a_subscriber_is_woken_and_reads_only_whole_values() {
    fn publish(speed: Publisher<Word>) {
        (1..=2).for_each(|word| speed.publish(&Plain(word)).unwrap());
    }
    fn follow(mut speed: Subscriber<Word>) {
        let first = speed.changed(NEVER).unwrap();
        assert_eq!(first.value, Plain(1 + first.missed));
    }
    model!(1, publisher => publish, subscriber => follow);
}

#[test]
fn the_call_after_a_withdrawn_one_has_its_own_request() {
    fn call(invert: Client<Invert>) {
        let _ = invert.call(&Plain(7), NOW);
        assert_eq!(invert.call(&Plain(8), NEVER), Ok(Plain(!8)));
    }
    fn serve(invert: Server<Invert>) {
        let mut last = 0;
        while last != 8 {
            let (Plain(word), responder) = invert.next(NEVER).unwrap();
            responder.reply(&Plain(!word));
            last = word;
        }
    }
    model!(0, LOOSE; client => call, server => serve);
}

/// A subscriber reads while the values after `OLD` are published, up to `LAST`. Each is its number.
fn overtake_a_reader<const OLD: u32, const LAST: u32>(preemptions: usize) {
    let prepare = |world: &World| {
        if world.kernel().annex().news() == 0 {
            (1..=OLD).for_each(|word| publisher(world).publish(&Plain(word)).unwrap());
        }
    };
    let publish = |world: &World| {
        (OLD + 1..=LAST).for_each(|word| publisher(world).publish(&Plain(word)).unwrap());
    };
    let read = |world: &World| match subscriber(world).latest() {
        Ok(first) => assert_eq!(first.value, Plain(1 + first.missed)),
        // A reader that is overtaken in the third slot too gives up.
        Err(error) => assert_eq!((error, LAST > 16), (Error::Empty, true)),
    };
    let bind = |world: &World| _ = subscriber(world).latest();
    explore_after([prepare, bind], preemptions, LOOSE, [publish, read]);
}

#[test]
fn a_value_is_never_read_from_a_slot_that_is_being_used_again() {
    overtake_a_reader::<2, 4>(1);
}

#[test]
fn a_reader_that_falls_back_on_the_third_slot_finds_it_whole() {
    overtake_a_reader::<12, 17>(0);
}

#[test]
fn an_end_that_is_declared_late_is_found_whole() {
    let wait = |world: &World| _ = receiver(world);
    let receive = |world: &World| assert_eq!(receiver(world).receive(NEVER), Ok(Plain(7)));
    let send = |world: &World| sender(world).send(&Plain(7), NEVER).unwrap();
    explore_after([|_| {}, wait], 1, LOOSE, [send, receive]);
}

#[test]
fn a_subscriber_that_is_declared_during_a_publication_gets_it() {
    let prepare = |world: &World| {
        publisher(world);
        Node::new(world).announce();
    };
    let publish = |world: &World| publisher(world).publish(&Plain(7)).unwrap();
    let follow = |world: &World| assert_eq!(subscriber(world).changed(NEVER).unwrap().value.0, 7);
    explore_after([prepare, |_| {}], 1, LOOSE, [publish, follow]);
}

#[test]
fn a_restart_neither_spoils_a_message_nor_is_blamed() {
    let send = |world: &World| {
        let _ = sender(world).try_send(&Plain(7));
    };
    let receive = |world: &World| {
        let got = receiver(world).try_receive();
        assert!(matches!(got, Ok(None | Some(Plain(7)))), "{got:?}");
        let state = world.kernel().peer_state(SENDER);
        assert!(!matches!(state, Ok(PeerState::Failed(_))), "{state:?}");
    };
    let prepare = |world: &World| _ = Node::new(world).select(&[&receiver(world)], NOW);
    explore_after([send, prepare], 0, LOOSE, [|world| restart(world, |_| {}), receive]);
}
