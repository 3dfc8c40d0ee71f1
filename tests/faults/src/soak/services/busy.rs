//! Tasks that loop round futures that are always ready, beside one that must not starve.

use std::cell::Cell;
use std::future::pending;

use embassy_futures::select::select;
use embassy_futures::yield_now;
use moc_kernel::{Config, Deadline};
use moc_services::{Node, Reserve, WhenFull, endpoint};

use crate::{Task, World, run_tasks};

/// How many kinds of loop there are.
pub const KINDS: usize = 6;
/// One future in 32 of each end lets other tasks run first.
const MOST_LAPS: u32 = 32;
const NAME: &str = "busy";

endpoint!(Busy: u8 => u8, calls = 1);

/// Runs one kind of loop, on ends that are for this rank alone, until another task has had two turns.
pub fn run<C: Config>(world: &World<C>, kind: usize) {
    let node = Node::new(world).with_peer(world.rank());
    let (laps, is_over) = (Cell::new(0), Cell::new(false));
    let goes_on = || {
        assert!(
            laps.replace(laps.get() + 1) <= MOST_LAPS,
            "a busy task of kind {kind} starves others"
        );
        !is_over.get()
    };
    let sender = || node.sender::<u8>(NAME, Reserve(1), WhenFull::Wait).unwrap();
    let receiver = || node.receiver::<u8>(NAME).unwrap();
    let busy = async {
        match kind {
            0 => {
                let (sender, receiver) = (sender(), receiver());
                while goes_on() {
                    sender.try_send(&1).unwrap();
                    assert_eq!(receiver.receive_async().await, Ok(1));
                }
            }
            1 => {
                let (sender, receiver) = (sender(), receiver());
                while goes_on() {
                    sender.send_async(&2).await.unwrap();
                    assert_eq!(receiver.try_receive(), Ok(Some(2)));
                }
            }
            2 => {
                let (sender, _) = (sender(), receiver());
                while goes_on() {
                    sender.flush_async().await.unwrap();
                }
            }
            3 => {
                let unheard = node.sender::<u8>("unheard", Reserve(1), WhenFull::Drop).unwrap();
                while goes_on() {
                    unheard.send_async(&3).await.unwrap();
                }
            }
            4 => {
                let publisher = node.publisher::<u8>(NAME).unwrap();
                let mut subscriber = node.subscriber::<u8>(NAME).unwrap();
                while goes_on() {
                    publisher.publish(&4).unwrap();
                    assert_eq!(subscriber.changed_async().await.map(|it| it.value), Ok(4));
                }
            }
            _ => {
                let (client, server) =
                    (node.client::<Busy>().unwrap(), node.server::<Busy>().unwrap());
                let ask = async {
                    while goes_on() {
                        assert_eq!(client.call_async(&5, pending()).await, Ok(!5));
                    }
                };
                select(ask, server.serve_async(async |it| !it)).await;
            }
        }
    };
    let other = async {
        laps.set(0);
        yield_now().await;
        is_over.set(true);
    };
    let tasks: [Task<'_>; 2] = [Box::pin(busy), Box::pin(other)];
    run_tasks(*world.kernel().hal(), tasks.map(|it| (it, usize::MAX)).into(), Deadline::NEVER);
}
