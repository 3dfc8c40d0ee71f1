//! MOC's channels between the ranks, beside RPMsg.

use moc_rpmsg::Deadline;
use moc_rt::Hal;
use moc_services::{Error, Node, Plain, Receiver, Reserve, Sender, WhenFull};

use crate::chip::{Endpoint, Settings};

/// One rank's ends of a channel each way.
pub struct Neighbour {
    node: Node<Settings, Hal>,
    sender: Sender<u32>,
    receiver: Receiver<u32>,
}

impl Neighbour {
    pub fn new(node: Node<Settings, Hal>, to: &'static str, from: &'static str) -> Self {
        let sender = node.sender(to, Reserve(8), WhenFull::Wait).expect("there is room");
        Self { node, sender, receiver: node.receiver(from).expect("there is room") }
    }

    /// Passes `count` numbers from Linux to the other rank, and its answers back. It has one sleep for both.
    pub fn relay(&self, linux: Endpoint<'_>, mut count: u32) -> Result<(), moc_rpmsg::Error> {
        let linux = linux.typed::<Plain<u32>>();
        while count != 0 {
            let ready = self.node.select(&[&self.receiver, &linux], Deadline::NEVER);
            if ready.expect("it has no deadline") == 0 {
                let square = self.receiver.receive(Deadline::NEVER).expect("rank 1 runs");
                linux.send(&Plain(square), Deadline::NEVER)?;
                count -= 1;
            } else {
                let Plain(number) = linux.try_receive()?.expect("it was ready");
                self.sender.send(&number, Deadline::NEVER).expect("rank 1 runs");
            }
        }
        Ok(())
    }
}

/// Rank 1's program.
pub fn square(node: Node<Settings, Hal>) -> ! {
    let Neighbour { sender, receiver, .. } = Neighbour::new(node, "squares", "numbers");
    loop {
        match receiver.receive(Deadline::NEVER) {
            // Rank 0 has rebooted.
            Err(Error::Gone { .. }) => {}
            number => {
                let number = number.expect("rank 0 keeps to the protocol");
                while let Err(error) = sender.send(&(number * number), Deadline::NEVER) {
                    assert!(matches!(error, Error::Gone { .. }), "{error}");
                }
            }
        }
    }
}
