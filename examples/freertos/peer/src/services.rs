//! The other ends of the channels and calls of `../../services.c`.

use moc_services::{Error, Message, Node, Plain, Reserve, WhenFull, endpoint, long_endpoint};

use crate::{NEVER, World};

const TABLE: usize = 4096;

#[derive(Message)]
struct Table([u8; TABLE]);

endpoint!(Scale: Plain<[u32; 2]> => Plain<u32>);
endpoint!(Gain: () => Plain<u32>);
long_endpoint!(Checksum: Table => [u8; 4]);

/// Answers until the tasks are done.
pub fn serve(world: &World) -> Result<(), Error> {
    let (node, mut buffer) = (Node::new(world), [0; TABLE]);
    let (scale, mut checksum) =
        (node.server::<Scale>()?, node.long_server::<Checksum>(&mut buffer)?);
    let (samples, done) = (node.receiver::<Plain<u32>>("samples")?, node.receiver::<()>("done")?);
    let doubled = node.sender("doubled", Reserve(8), WhenFull::Wait)?;
    let Plain(gain) = node.client::<Gain>()?.call(&(), NEVER)?;
    loop {
        match node.select(&[&samples, &scale, &checksum, &done], NEVER)? {
            0 => doubled.send(&Plain(gain * samples.receive(NEVER)?.0), NEVER)?,
            1 => {
                let (Plain([number, factor]), caller) = scale.next(NEVER)?;
                caller.reply(&Plain(number * factor));
            }
            2 => {
                let (Table(table), caller) = checksum.next(NEVER)?;
                caller.try_reply(&table.into_iter().map(u32::from).sum::<u32>().to_le_bytes())?;
            }
            _ => return done.receive(NEVER),
        }
    }
}
