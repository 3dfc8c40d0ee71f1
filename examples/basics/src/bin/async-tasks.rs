//! Three tasks on each core share one communicator, on `embassy-executor`. One answers the
//! previous rank, one asks the next, and one takes part in collectives. No timer runs: when every
//! task waits the core sleeps, and a peer's doorbell wakes it.
#![no_std]
#![no_main]

use embassy_executor::{Spawner, task};
use embassy_sync::blocking_mutex::raw::CriticalSectionRawMutex;
use embassy_sync::channel::Channel;
use moc_kernel::{Rank, Tag, op};
use moc_rt::World;

moc_embassy::main!(run, config = moc_rt::DefaultConfig);

const QUESTION: Tag = Tag::new(1);
const ANSWER: Tag = Tag::new(2);
const QUESTIONS: u32 = 200;

/// Each task says here that it has finished, since the rank ends when `run` does.
static FINISHED: Channel<CriticalSectionRawMutex, (), 3> = Channel::new();

async fn run(world: &'static World, spawner: Spawner) {
    spawner.spawn(answer(world).unwrap());
    spawner.spawn(ask(world).unwrap());
    spawner.spawn(agree(world).unwrap());
    for _ in 0..3 {
        FINISHED.receive().await;
    }
    defmt::info!("all three tasks finished");
}

#[task]
async fn answer(world: &'static World) {
    let (client, mut number) = (world.neighbour(-1), [0u32]);
    for _ in 0..QUESTIONS {
        world.receive_async(client, QUESTION, &mut number).await.unwrap();
        world.send_async(client, ANSWER, &[number[0] * number[0]]).await.unwrap();
    }
    FINISHED.send(()).await;
}

#[task]
async fn ask(world: &'static World) {
    let (server, mut square) = (world.neighbour(1), [0u32]);
    for number in 0..QUESTIONS {
        world.send_async(server, QUESTION, &[number]).await.unwrap();
        world.receive_async(server, ANSWER, &mut square).await.unwrap();
        assert_eq!(square, [number * number]);
    }
    FINISHED.send(()).await;
}

#[task]
async fn agree(world: &'static World) {
    let (me, size) = (world.rank().index() as u32, world.size() as u32);
    let mut table: [u32; 2048] = core::array::from_fn(|at| if me == 0 { at as u32 } else { 0 });
    world.broadcast_async(Rank::new(0), &mut table).await.unwrap();
    assert!(table.iter().copied().eq(0..2048));

    let mut total = [0];
    world.all_reduce_async(&[me + 1], &mut total, op::sum).await.unwrap();
    assert_eq!(total, [size * (size + 1) / 2]);
    world.barrier_async().await.unwrap();
    FINISHED.send(()).await;
}
