//! Channels, calls and latest values, which are read from their owners' windows.

use std::fs;

use moc_services::{Node, Reserve, WhenFull, endpoint};

use crate::{FIRST, NEVER, Outcome, SECOND, World, compute_until, marker};

endpoint!(Double: u32 => u32);

const ROUNDS: u32 = 100;

pub fn all_work(world: &World) -> Outcome {
    let node = Node::new(world);
    if world.rank() == FIRST {
        let (server, numbers) = (node.server::<Double>()?, node.receiver::<u32>("numbers")?);
        let publisher = node.publisher::<u32>("sum")?;
        let mut sum = 0;
        for _ in 0..ROUNDS * (world.size() as u32 - 1) {
            let (number, responder) = server.next(NEVER)?;
            responder.reply(&(2 * number));
        }
        for _ in 1..world.size() {
            sum += numbers.receive(NEVER)?;
        }
        publisher.publish(&sum)?;
        compute_until("read");
    } else {
        let client = node.client::<Double>()?;
        let numbers = node.sender::<u32>("numbers", Reserve(1), WhenFull::Wait)?;
        for number in 0..ROUNDS {
            assert_eq!(client.call(&number, NEVER)?, 2 * number);
        }
        numbers.send(&5, NEVER)?;
        if world.rank() == SECOND {
            let reading = node.subscriber::<u32>("sum")?.changed(NEVER)?;
            assert_eq!(reading.value, 5 * (world.size() as u32 - 1));
            fs::write(marker("read"), "")?;
        }
    }
    Ok(())
}
