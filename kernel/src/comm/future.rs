//! Sending and receiving as futures.

use moc_hal::Hal;

use super::Communicator;
use crate::buffer::{Data, DataMut};
use crate::config::Config;
use crate::error::Error;
use crate::kernel::{Age, Outcome};
use crate::names::{Pattern, Rank, Status, Tag};
use crate::operation::{Operation, Receiving, Sending, Turn};
use crate::recv::{Receive, Target};
use crate::send::{Mode, Started};
use crate::wire::envelope::Label;

impl<C: Config, H: Hal> Communicator<C, H> {
    /// [`send`](Self::send) as a future, which any executor can drive. The send starts at the first
    /// poll, and keeps its place in line from then on. If the future is dropped, the message
    /// arrives whole or not at all.
    ///
    /// The buffer is read only during polls, so a large message goes in chunks. For one copy or
    /// DMA, use [`send_owned`](Self::send_owned).
    pub async fn send_async(
        &self,
        to: Rank,
        tag: Tag,
        data: &(impl Data + ?Sized),
    ) -> Result<(), Error> {
        let sent = 'send: {
            // SAFETY: the buffer is borrowed whenever this future is polled, and that is pinned.
            let sending = unsafe {
                let message = match self.group.message(to, tag, data.buffer(), Mode::Polled) {
                    Ok(message) => message,
                    Err(error) => break 'send Err(error),
                };
                if self.kernel.send_now(&message) {
                    break 'send Ok(());
                }
                let message = { message };
                match self.kernel.start_send(&message) {
                    Ok(Started::Done) => break 'send Ok(()),
                    started => Sending::new(self.kernel, &message, started),
                }
            };
            if sending.enlist() {
                sending.ready(Age::Looked).await;
            }
            sending.finish()
        };
        // Before the send, this would let a later one overtake it.
        if is_loss(&sent) || Turn::new(self.kernel).is_due() {
            Turn::due(self.kernel).await;
        }
        sent
    }

    /// [`receive`](Self::receive) as a future. If the future is dropped, as the loser of a `select`
    /// is, its message stays to be received.
    ///
    /// ```
    /// # use moc_kernel::{Any, Rank, Tag};
    /// # moc_host::run_threads(1, |world| embassy_futures::block_on(async {
    /// let mut word = [0u32];
    /// let receive = world.receive_async(Any, Tag::new(1), &mut word);
    /// let send = world.send_async(Rank::new(0), Tag::new(1), &[42u32]);
    /// let (received, sent) = embassy_futures::join::join(receive, send).await;
    /// assert!(received.is_ok() && sent.is_ok() && word == [42]);
    /// # }));
    /// ```
    pub async fn receive_async(
        &self,
        from: impl Pattern<Rank>,
        tag: impl Pattern<Tag>,
        into: &mut (impl DataMut + ?Sized),
    ) -> Result<Status, Error> {
        let is_due = Turn::new(self.kernel).is_due();
        let filter = match self.group.filter(from.exactly(), tag.exactly()) {
            Ok(filter) => filter,
            Err(error) => {
                if is_due {
                    Turn::due(self.kernel).await;
                }
                return Err(error);
            }
        };
        let (buffer, mut miss) = (into.buffer_mut(), None);
        if let (false, Some(source), Some(tag), Some(address)) =
            (is_due, from.exactly(), tag.exactly(), buffer.contiguous())
        {
            let label = Label { context: filter.context(), tag: tag.value() };
            // SAFETY: the buffer is borrowed now.
            let outcome = unsafe {
                self.kernel.receive_named(self.group.peer(source)?, label, address, buffer.len())
            };
            if let Some(len) = outcome.len() {
                return Ok(Status { source, tag, len });
            }
            if let Some((peer, fault)) = outcome.loss() {
                self.kernel.leave();
                Turn::due(self.kernel).await;
                return Err(Error::lost(peer, fault));
            }
            miss = Some(outcome).filter(|it| *it == Outcome::NOTHING).map(Outcome::miss);
        }
        let op = Receive::new(filter, buffer, Target::Polled);
        // SAFETY: the buffer is borrowed whenever this future is polled, and that is pinned.
        let receiving = unsafe { Receiving::new(self.kernel, op) };
        let age = if is_due {
            // Before it is posted, a yield would let a later receive overtake it. After it has its
            // message, a drop would lose that.
            receiving.reserve();
            Turn::due(self.kernel).await;
            Some(Age::New)
        } else {
            match miss {
                Some(miss) => _ = receiving.start(miss),
                None => _ = receiving.get().turn(),
            }

            (!receiving.op().is_ready()).then_some(Age::Looked)
        };
        if let Some(age) = age {
            receiving.get().ready(age).await;
        }
        let received = self.finish_receive(&receiving);
        if is_loss(&received) {
            Turn::due(self.kernel).await;
        }
        received
    }
}

/// Whether a retry would fail at once, until another task has seen to the peer.
#[inline(always)]
fn is_loss<T>(result: &Result<T, Error>) -> bool {
    matches!(result, Err(Error::PeerFailed { .. } | Error::PeerRestarted { .. }))
}
