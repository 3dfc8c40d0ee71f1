//! Messages of every length in both directions, with each kind of call.

use beside_linux::rpmsg::{LONGEST, Style, pattern};
use embassy_futures::join::join;
use embassy_futures::yield_now;
use moc_rpmsg::{Deadline, Error};

use crate::chip::Endpoint;

async fn send(end: Endpoint<'_>, style: Style, message: &[u8]) -> Result<(), Error> {
    let mut draft = match style {
        Style::Blocking => return end.send(message, Deadline::NEVER),
        Style::Try => return end.try_send(message),
        Style::Async => return end.send_async(message).await,
        Style::BlockingInPlace => end.draft(Deadline::NEVER)?,
        Style::TryInPlace => end.try_draft()?,
        Style::AsyncInPlace => end.draft_async().await?,
    };
    let (first, second) = message.split_at(message.len() / 3);
    draft.push(first)?;
    draft.push(second)?;
    draft.send()
}

async fn receive(end: Endpoint<'_>, style: Style, into: &mut [u8]) -> Result<usize, Error> {
    let message = match style {
        Style::Blocking => return Ok(end.receive(into, Deadline::NEVER)?.len),
        Style::Try => return Ok(end.try_receive(into)?.ok_or(Error::Empty)?.len),
        Style::Async => return Ok(end.receive_async(into).await?.len),
        Style::BlockingInPlace => end.receive_in_place(Deadline::NEVER)?,
        Style::TryInPlace => end.try_receive_in_place()?.ok_or(Error::Empty)?,
        Style::AsyncInPlace => end.receive_in_place_async().await?,
    };
    message.read(0, into)
}

/// Makes a call for each length in turn. Only a `try_` call may find that it has to wait.
async fn each_length(
    style: Style,
    mut call: impl AsyncFnMut(usize) -> Result<(), Error>,
) -> Result<u32, Error> {
    let (is_try, mut len) = (matches!(style, Style::Try | Style::TryInPlace), 0);
    while len <= LONGEST {
        match call(len).await {
            Err(Error::Empty | Error::Full | Error::Unbound) if is_try => {}
            result => result.map(|()| len += 1)?,
        }
        // Blocking calls take turns too.
        yield_now().await;
    }
    Ok(len as u32)
}

/// Gives how many messages it has sent and received.
pub async fn run(end: Endpoint<'_>, style: Style) -> Result<[u32; 2], Error> {
    // The odd start makes the copies unaligned.
    let sending = each_length(style, async |len| {
        let mut bytes = [0; LONGEST + 3];
        let message = &mut bytes[len / 4 % 4..][..len];
        message.iter_mut().zip(pattern(len, true)).for_each(|(byte, value)| *byte = value);
        send(end, style, message).await
    });
    let receiving = each_length(style, async |len| {
        let mut bytes = [0; LONGEST + 3];
        let into = &mut bytes[len / 4 % 4..];
        let got = receive(end, style, into).await?;
        assert!(
            into[..got].iter().copied().eq(pattern(len, false)),
            "{style:?}: message {len} is wrong"
        );
        Ok(())
    });
    let (sent, received) = join(sending, receiving).await;
    Ok([sent?, received?])
}
