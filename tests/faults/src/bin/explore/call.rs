//! The calls that programs are made of, each as a task.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use moc_hal::Hal;
use moc_kernel::{Any, Communicator, Config, Count, Deadline, Error, Rank, Request, Tag};

/// The least of every table.
pub struct Least;

impl Config for Least {
    type Ranks = Count<2>;
    type InlineWords = Count<4>;
    type Ids = Count<3>;
    type Receives = Count<2>;
    type Blocks = Count<1>;
    type ContextWords = Count<1>;
    type ScratchBytes = Count<32>;
    const LINE: usize = 4;
    const PIECE: usize = 12;
    const ARENA: usize = 32;
    const STAGED: usize = 20;
}

pub const INLINE: usize = 4;
pub const STAGED: usize = Least::STAGED;
/// Lent, or from a future in two chunks.
pub const LARGE: usize = 24;

/// It has passed, so a blocking call makes one pass and times out.
pub const NOW: Deadline = Deadline::at(0);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Way {
    Future,
    Request,
    Blocking,
    Try,
    /// Blocking, through a draft or a view.
    InPlace,
}

impl Way {
    /// Whether the call ends at once, since its deadline has passed.
    pub fn blocks(self) -> bool {
        matches!(self, Self::Blocking | Self::InPlace)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Call {
    /// Of so many bytes. Its tag is its place among its rank's sends.
    Send(Way, usize),
    /// From any source with any tag, or from the peer with this one.
    Receive(Way, Option<u8>),
}

/// What a task is told before its next poll.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signal {
    Cancel,
    TimeOut,
}

/// A receive gives its message's tag and length.
pub type Outcome = Result<(u32, usize), Error>;

pub async fn make<H: Hal>(
    world: &'static Communicator<Least, H>,
    (call, tag): (Call, u8),
    buffer: &'static mut [u8],
    signal: &Cell<Option<Signal>>,
) -> Outcome {
    let peer = Rank::new(1 - world.rank().index() as u8);
    match call {
        Call::Send(way, len) => {
            let (tag, data) = (Tag::new(tag.into()), &mut buffer[..len]);
            let sent = match way {
                Way::Future => {
                    let sent = until_timeout(world.send_async(peer, tag, data), signal, || {});
                    sent.await.unwrap_or(Err(Error::Unconfirmed))
                }
                Way::Request => return finish(world.send_owned(peer, tag, data)?, signal).await,
                Way::Blocking => world.send(peer, tag, data, NOW),
                Way::Try => world.try_send(peer, tag, data),
                Way::InPlace => world.send_in_place(peer, tag, len, NOW, |it| it.write(0, data)),
            };
            sent.map(|()| (0, 0))
        }
        Call::Receive(way, tag) => {
            let (from, tag) = (tag.map(|_| peer), tag.map(|tag| Tag::new(tag.into())));
            let received = match way {
                Way::Future => {
                    let received =
                        until_timeout(world.receive_async(from, tag, buffer), signal, || {});
                    received.await.unwrap_or(Err(Error::TimedOut))
                }
                Way::Request => {
                    return finish(world.receive_owned(from, tag, buffer)?, signal).await;
                }
                Way::Blocking => world.receive(from, tag, buffer, NOW),
                Way::Try => world.try_receive(from, tag, buffer)?.ok_or(Error::TimedOut),
                Way::InPlace => world.receive_in_place(from, tag, NOW, |view| {
                    let status = view.status();
                    view.read(0, &mut buffer[..status.len]).map(|()| status)
                }),
            };
            received.map(|status| (status.tag.value(), status.len))
        }
    }
}

async fn finish<B, H: Hal>(
    request: Request<'_, B, Least, H>,
    signal: &Cell<Option<Signal>>,
) -> Outcome {
    until_timeout(request.ended(), signal, || request.cancel()).await;
    let (_, status) = request.wait(NOW)?;
    Ok((status.tag.value(), status.len))
}

async fn until_timeout<F: Future>(
    future: F,
    signal: &Cell<Option<Signal>>,
    cancel: impl Fn(),
) -> Option<F::Output> {
    let mut future = pin!(future);
    poll_fn(|task| {
        match signal.take() {
            Some(Signal::TimeOut) => return Poll::Ready(None),
            Some(Signal::Cancel) => cancel(),
            None => {}
        }
        future.as_mut().poll(task).map(Some)
    })
    .await
}

/// Whether a rank with nothing under way can use all its IDs and receives at once.
pub fn has_all_tables<H: Hal>(world: &Communicator<Least, H>) -> bool {
    let filled = world.scope(NOW, |scope| {
        scope.receive(Any, Tag::new(99), <&mut [u8]>::default())?;
        for _ in 0..2 {
            scope.send_synchronous(world.neighbour(1), Tag::new(98), <&[u8]>::default())?;
        }
        Err::<(), _>(Error::Cancelled)
    });
    filled == Err(Error::Cancelled)
}
