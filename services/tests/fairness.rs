//! Tasks that share a core, under an executor that polls each in turn.

mod rig;

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::future::pending;
use std::pin::Pin;

use embassy_futures::poll_once;
use moc_kernel::{Rank, Tag};
use moc_services::{Error, Node, Reserve, WhenFull, endpoint};

use crate::rig::pair;

endpoint!(Echo: u8 => u8, calls = 1);

type Task<'a> = Pin<Box<dyn Future<Output = Infallible> + 'a>>;

fn run_rounds(rounds: usize, tasks: &mut [Task<'_>], mut between: impl FnMut()) {
    for _ in 0..rounds {
        for task in &mut *tasks {
            assert!(poll_once(task).is_pending());
        }
        between();
    }
}

#[test]
fn a_task_that_drains_a_busy_channel_lets_others_run() {
    let (_, worlds) = pair();
    let [near, far] = worlds.each_ref().map(Node::new);
    let receiver = far.receiver::<u8>("log").unwrap();
    let sender = near.sender("log", Reserve(2), WhenFull::Refuse).unwrap();
    let taken = Cell::new(0);
    let drain: Task<'_> = Box::pin(async {
        loop {
            sender.try_send(&1u8).unwrap();
            receiver.receive_async().await.unwrap();
            taken.set(taken.get() + 1);
            assert!(taken.get() < 1000, "it never yields");
        }
    });
    let mut rounds = Vec::new();
    run_rounds(20, &mut [drain], || rounds.push(taken.replace(0)));
    assert!(rounds.iter().all(|taken| (1..=32).contains(taken)), "{rounds:?}");
}

#[test]
fn a_server_with_calls_always_waiting_lets_others_run() {
    let (_, worlds) = pair();
    let [near, far] = worlds.each_ref().map(Node::new);
    let (server, client) = (far.server::<Echo>().unwrap(), near.client::<Echo>().unwrap());
    let caller: Task<'_> = Box::pin(async {
        loop {
            assert_eq!(client.call_async(&7, pending()).await, Ok(7));
        }
    });
    let (caller, served) = (RefCell::new([caller]), Cell::new(0));
    let serve: Task<'_> = Box::pin(async {
        loop {
            run_rounds(3, &mut *caller.borrow_mut(), || {});
            let (request, responder) = server.next_async().await;
            responder.reply(&request);
            served.set(served.get() + 1);
            assert!(served.get() < 1000, "it never yields");
        }
    });
    let mut rounds = Vec::new();
    run_rounds(20, &mut [serve], || rounds.push(served.replace(0)));
    assert!(rounds.iter().all(|served| (1..=32).contains(served)), "{rounds:?}");
}

#[test]
fn tasks_that_loop_on_one_sender_take_turns() {
    let (_, worlds) = pair();
    let [near, far] = worlds.each_ref().map(Node::new);
    let receiver = far.receiver::<u8>("log").unwrap();
    let sender = near.sender("log", Reserve(1), WhenFull::Wait).unwrap();
    let task = |number: u8| -> Task<'_> {
        Box::pin(async move {
            loop {
                sender.send_async(&number).await.unwrap();
            }
        })
    };
    let mut order = Vec::new();
    run_rounds(200, &mut [0, 1, 2].map(task), || order.extend(receiver.try_receive().unwrap()));
    assert!(order.len() > 90);
    // The first had the room to itself.
    assert!(order[1..].iter().zip((0..3).cycle()).all(|(&got, turn)| got == turn), "{order:?}");
}

#[test]
fn tasks_that_loop_on_one_client_are_all_answered() {
    let (_, worlds) = pair();
    let [near, far] = worlds.each_ref().map(Node::new);
    let (server, client) = (far.server::<Echo>().unwrap(), near.client::<Echo>().unwrap());
    let task = |number: u8| -> Task<'_> {
        Box::pin(async move {
            loop {
                assert_eq!(client.call_async(&number, pending()).await, Ok(number));
            }
        })
    };
    let mut answers = [0; 5];
    run_rounds(1000, &mut [0, 1, 2, 3, 4].map(task), || {
        if let Some((number, responder)) = server.try_next() {
            answers[usize::from(number)] += 1;
            responder.reply(&number);
        }
    });
    let (least, most) = (answers.iter().min().unwrap(), answers.iter().max().unwrap());
    assert!(*least > 50 && most - least <= 1, "{answers:?}");
}

#[test]
fn a_lost_publisher_is_reported_once() {
    let (_, worlds) = pair();
    let [near, far] = worlds.each_ref().map(Node::new);
    let mut subscriber = near.subscriber::<u8>("speed").unwrap();
    far.publisher("speed").unwrap().publish(&1u8).unwrap();
    let ends = RefCell::new(Vec::new());
    let follow: Task<'_> = Box::pin(async {
        loop {
            let ended = subscriber.changed_async().await;
            ends.borrow_mut().push(ended.map(|reading| reading.value));
        }
    });
    let mut tasks = [follow];
    run_rounds(5, &mut tasks, || {});
    worlds[0].kernel().declare_failed(Rank::new(1)).unwrap();
    run_rounds(50, &mut tasks, || {});
    assert!(matches!(ends.borrow()[..], [Ok(1), Err(Error::Failed { .. })]), "{ends:?}");
}

#[test]
fn a_task_that_retries_a_tagged_call_to_a_lost_peer_lets_others_run() {
    let (_, [world, _]) = pair();
    let (peer, tag, failures) = (Rank::new(1), Tag::new(0), Cell::new(0));
    world.kernel().declare_failed(peer).unwrap();
    let count = |is_err: bool| assert!(is_err && failures.replace(failures.get() + 1) < 100);
    let receive: Task<'_> = Box::pin(async {
        loop {
            count(world.receive_async(peer, tag, &mut [0u8]).await.is_err());
        }
    });
    let send: Task<'_> = Box::pin(async {
        loop {
            count(world.send_async(peer, tag, &[0u8]).await.is_err());
        }
    });
    run_rounds(11, &mut [receive, send], || {});
    assert_eq!(failures.get(), 20);
}

#[test]
fn forty_tasks_that_loop_on_one_receiver_take_turns() {
    let (_, worlds) = pair();
    let [near, far] = worlds.each_ref().map(Node::new);
    let receiver = far.receiver::<u8>("log").unwrap();
    let sender = near.sender("log", Reserve(1), WhenFull::Refuse).unwrap();
    let taken = [const { Cell::new(0) }; 40];
    let mut tasks = taken.each_ref().map(|taken| -> Task<'_> {
        Box::pin(async move {
            loop {
                receiver.receive_async().await.unwrap();
                taken.set(taken.get() + 1);
            }
        })
    });
    run_rounds(500, &mut tasks, || _ = sender.try_send(&1u8));
    let taken = taken.each_ref().map(Cell::get);
    assert!(taken[0] > 5 && taken.iter().all(|it| taken[0] - it <= 1), "{taken:?}");
}

#[test]
fn a_loop_of_calls_whose_timeout_has_ended_lets_others_run() {
    let (_, worlds) = pair();
    let (client, laps) = (Node::new(&worlds[0]).client::<Echo>().unwrap(), Cell::new(0));
    let caller: Task<'_> = Box::pin(async {
        loop {
            client.call_async(&7, async {}).await.unwrap_err();
            assert!(laps.replace(laps.get() + 1) < 32, "it does not yield");
        }
    });
    run_rounds(20, &mut [caller], || laps.set(0));
}
