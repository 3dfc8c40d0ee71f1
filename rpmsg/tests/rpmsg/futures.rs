//! Futures sleep until they can go on, and take turns.

use std::cell::{Cell, RefCell};
use std::pin::{Pin, pin};
use std::task::{Context, Waker};

use moc_rpmsg::{Error, Fault, IcmsgConfig, LiteConfig};

use crate::icmsg;
use crate::rig::{Chip, FOUR, Kind, drain, facing, take};

type Task<'a> = moc_sim::Task<Pin<Box<dyn Future<Output = ()> + 'a>>>;

fn task<'a>(future: impl Future<Output = ()> + 'a) -> Task<'a> {
    Task::new(Box::pin(future))
}

/// Polls the woken tasks in their order, until all sleep, and gives how many have ended.
fn run(tasks: &mut [Task<'_>]) -> usize {
    let sleep = (0..100).any(|_| tasks.iter_mut().filter_map(Task::poll).count() == 0);
    assert!(sleep, "the tasks never sleep");
    tasks.iter().filter(|task| task.has_ended()).count()
}

thread_local! {
    static TIMERS: RefCell<Vec<Waker>> = const { RefCell::new(Vec::new()) };
}

fn wake_soon(waker: &Waker) {
    TIMERS.with_borrow_mut(|timers| timers.push(waker.clone()));
}

/// Lets a millisecond pass, and says whether any task has waited for that.
fn tick(chip: &Chip) -> bool {
    chip.pass_millis(1);
    TIMERS.take().into_iter().map(Waker::wake).count() != 0
}

#[test]
fn a_task_sleeps_through_the_start_of_linux_until_its_message_and_needs_no_timer() {
    let chip = Chip::new(FOUR, 4);
    let device = chip.device();
    let [echo, idle] = ["echo", "idle"].map(|name| device.announce(name).unwrap());
    let mut tasks = [
        task(async { panic!("{:?}", idle.receive_async(&mut []).await) }),
        task(async {
            let mut buffer = [0];
            for _ in 0..6 {
                echo.receive_async(&mut buffer).await.unwrap();
                echo.send_async(&buffer).await.unwrap();
            }
        }),
    ];
    assert_eq!(run(&mut tasks), 0);
    let host = chip.host();
    let end = host.connect("echo").unwrap();
    for number in 0..6 {
        assert_eq!((run(&mut tasks), end.try_send(&[number])), (0, Ok(())));
    }
    assert_eq!((run(&mut tasks), drain(end)), (0, vec![0, 1, 2, 3]));
    assert_eq!((run(&mut tasks), drain(end)), (1, vec![4, 5]));
}

#[test]
fn senders_that_wait_for_room_take_turns_whichever_is_polled_first() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    let ends = facing(&host, &device, 1);
    let mut tasks = [0, 1, 2]
        .map(|number| task(async move { while ends.1.send_async(&[number]).await.is_ok() {} }));
    let mut counts = [0; 3];
    for _ in 0..304 {
        run(&mut tasks);
        counts[usize::from(take(ends.0).unwrap().unwrap()[0])] += 1;
    }
    assert!(counts.iter().all(|&count| count >= 95), "{counts:?}");
}

#[test]
fn a_sender_that_is_dropped_or_a_draft_that_is_not_sent_holds_up_no_other() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    let ends = facing(&host, &device, 1);
    let drafts = [(); 4].map(|()| ends.1.try_draft().unwrap());
    assert_eq!(run(&mut [task(async { ends.1.send_async(&[1]).await.unwrap() })]), 0);
    let mut tasks = [task(async { ends.1.send_async(&[2]).await.unwrap() })];
    assert_eq!(run(&mut tasks), 0);
    drop(drafts);
    assert_eq!((run(&mut tasks), drain(ends.0)), (1, vec![2]));
}

#[test]
fn a_loop_round_a_future_that_is_always_ready_lets_other_tasks_run() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    let (ends, count) = (facing(&host, &device, 1), Cell::new(0));
    let flood = pin!(async {
        while count.replace(count.get() + 1) < 1_000 {
            ends.0.try_send(&[1]).unwrap();
            ends.1.receive_async(&mut [0]).await.unwrap();
        }
    });
    assert!(flood.poll(&mut Context::from_waker(Waker::noop())).is_pending() && count.get() <= 32);
}

#[test]
fn a_timer_ends_the_waits_that_no_kick_does_and_is_used_for_no_others() {
    let chip = Chip::new(Kind::Lite(LiteConfig::MCU), 2);
    let (host, device) = (chip.host(), chip.device().with_timer(wake_soon));
    let (unread, read) = (facing(&host, &device, 1), facing(&host, &device, 2));
    let mut tasks =
        [task(async { assert_eq!(read.1.receive_async(&mut [0]).await.map(|it| it.len), Ok(1)) })];
    assert_eq!((run(&mut tasks), tick(&chip)), (0, false));
    (0..2).for_each(|number| unread.0.try_send(&[number]).unwrap());
    assert_eq!((0..2_000).take_while(|_| run(&mut tasks) == 0 && tick(&chip)).count(), 1_000);
    assert_eq!(
        (read.0.try_send(&[1]), run(&mut tasks), take(unread.1)),
        (Ok(()), 1, Err(Error::Lost { count: 1 }))
    );

    let mut tasks = [task(async {
        for number in 0..3 {
            read.1.send_async(&[number]).await.unwrap();
        }
    })];
    assert_eq!((run(&mut tasks), tick(&chip)), (0, true));
}

#[test]
fn closing_an_endpoint_ends_the_waits_on_it() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    let end = facing(&host, &device, 1).1;
    let mut tasks =
        [task(async { assert_eq!(end.receive_async(&mut []).await, Err(Error::Closed)) })];
    assert_eq!(run(&mut tasks), 0);
    end.close();
    assert_eq!(run(&mut tasks), 1);
}

#[test]
fn a_restart_that_brings_no_kick_ends_every_wait_once_any_call_has_seen_it() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    let end = facing(&host, &device, 1).1;
    let mut tasks =
        [task(async { assert_eq!(end.receive_async(&mut []).await, Err(Error::Restarted)) })];
    assert_eq!(run(&mut tasks), 0);
    // SAFETY: the port checks each access.
    unsafe { FOUR.load(chip.cores[0], chip.cores[0].base()) };
    assert_eq!((device.poll(), run(&mut tasks)), (Err(Error::Down), 1));
}

#[test]
fn a_fault_or_a_close_of_icmsg_ends_the_waits_of_every_task() {
    let chip = icmsg::chip();
    let links = [0, 1].map(|rank| icmsg::open(&chip, rank, IcmsgConfig::SESSIONS));
    let waiter = |rank: usize, error| {
        let end = links[rank].endpoint();
        let mut tasks =
            [task(async move { assert_eq!(end.receive_async(&mut []).await, Err(error)) })];
        assert_eq!(run(&mut tasks), 0);
        tasks
    };
    icmsg::bind(links.each_ref());
    let failed = Error::Failed { fault: Fault::Index };
    let mut tasks = waiter(0, failed);
    // The peer's index in the region to which rank 0 sends.
    chip.word(0).set(1);
    assert_eq!((links[0].endpoint().try_send(&[1]), run(&mut tasks)), (Err(failed), 1));

    let mut tasks = waiter(1, Error::Restarted);
    links[0].reopen();
    assert_eq!(run(&mut tasks), 1);
    icmsg::bind(links.each_ref());
    let mut tasks = [waiter(0, Error::Closed), waiter(1, Error::Restarted)];
    links[0].close();
    assert_eq!(tasks.each_mut().map(|tasks| run(tasks)), [1, 1]);
}

#[test]
fn a_sender_is_woken_when_another_stops_the_kicks_for_room() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    let ends = facing(&host, &device, 1);
    (0..4).for_each(|number| ends.1.try_send(&[number]).unwrap());
    assert_eq!((ends.1.try_send(&[4]), drain(ends.0).len()), (Err(Error::Full), 4));
    // The host may have seen the new flag, and so not have kicked for its last buffers.
    let rings = chip.ram.rings[1].get();
    assert_eq!((ends.1.try_send(&[4]), chip.ram.rings[1].get() - rings), (Ok(()), 1));
}
