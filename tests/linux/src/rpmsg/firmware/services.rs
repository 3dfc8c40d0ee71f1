//! The endpoints that answer by themselves.

use core::cell::Cell;

use beside_linux::rpmsg::LONGEST;
use embedded_io_async::{Read, Write};
use moc_rpmsg::Error;

use crate::chip::Endpoint;

/// Repeats `step`, and counts in `restarts` how often it is told of one.
pub async fn repeat(
    restarts: &Cell<u32>,
    mut step: impl AsyncFnMut() -> Result<(), Error>,
) -> Result<(), Error> {
    loop {
        match step().await {
            Err(Error::Restarted) => restarts.update(|count| count + 1),
            result => result?,
        }
    }
}

pub async fn echo(end: Endpoint<'_>) -> Result<(), Error> {
    let mut bytes = [0; LONGEST];
    let len = end.receive_async(&mut bytes).await?.len;
    end.send_async(&bytes[..len]).await
}

pub async fn echo_with_source(end: Endpoint<'_>) -> Result<(), Error> {
    let mut bytes = [0; 64];
    let received = end.receive_async(&mut bytes[..60]).await?;
    bytes[received.len..][..4].copy_from_slice(&received.source.to_le_bytes());
    end.to(received.source).send_async(&bytes[..received.len + 4]).await
}

/// The buffer is shorter than a message, so that reads end within one.
pub async fn invert(stream: &mut (impl Read<Error = Error> + Write)) -> Result<(), Error> {
    let mut bytes = [0; 199];
    let len = stream.read(&mut bytes).await?;
    stream.write_all(&bytes.map(|byte| !byte)[..len]).await
}

/// The same for `left` bytes, with blocking calls. It gathers more than a message, so that writes are cut.
pub fn invert_blocking(end: Endpoint<'_>, mut left: usize) -> Result<(), Error> {
    let (mut stream, mut bytes) = (end.stream(), [0; 1000]);
    while left != 0 {
        let len = left.min(bytes.len());
        embedded_io::Read::read_exact(&mut stream, &mut bytes[..len]).expect("the stream goes on");
        embedded_io::Write::write_all(&mut stream, &bytes.map(|byte| !byte)[..len])?;
        left -= len;
    }
    Ok(())
}
