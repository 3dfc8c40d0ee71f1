//! Frames, which are filled and read in place.

use core::future::poll_fn;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ops::{Deref, DerefMut};
use core::slice;
use core::task::Poll;

use bytemuck::Pod;
use moc_hal::{Deadline, Interrupts};
use moc_kernel::{Config, Rank};
use postcard_schema::Schema;

use super::{Reserve, declared};
use crate::code::{Code, Outcome};
use crate::directory::Named;
use crate::error::{Error, Name};
use crate::format::Role;
use crate::message::{Plain, named};
use crate::node::{Node, Ready};
use crate::queue::{Apart, Queued, Turn};
use crate::raw;
use crate::wait::{block, once, polled};

/// The end of a channel of frames that fills them. Their room is in the setting `FRAMES`.
///
/// Each slot is rounded up to a `LINE`, and has fewer than 65,535 lines. If frames take up to k
/// slots each and the receiver holds h frames, k × (2h + 1) slots always leave k adjacent ones
/// free.
///
/// After this rank has restarted or was cut off, it goes on with the slots that the receiver does
/// not hold, and gets each of the others back when its frame is dropped. After an upgrade that
/// moves or resizes the slots, the receiver takes no new frame until it has dropped those of the
/// old program.
pub struct FrameSender<T> {
    raw: raw::FrameSender,
    /// The items that one slot was declared for.
    slot: usize,
    items: PhantomData<fn(T)>,
}
super::copyable!(FrameSender);

/// The end that reads them, to which any number of ranks may send.
pub struct FrameReceiver<T>(raw::FrameReceiver, PhantomData<fn() -> T>);
super::copyable!(FrameReceiver);

/// A frame that is being filled, as a `&mut [T]` that starts on a `LINE`. At first it holds what was there
/// before. If it is dropped, nothing is sent.
///
/// Holding one proves that its slots are its own, and that no other core reads them.
#[must_use = "a frame that is dropped is not sent"]
pub struct FrameMut<T> {
    sender: raw::FrameSender,
    frame: raw::Frame,
    items: PhantomData<T>,
}

/// A frame that has come, as a `&[T]` that starts on a `LINE`. To drop it gives its room back.
///
/// Holding one proves that no boot of its sender writes its slots.
pub struct Frame<T> {
    receiver: raw::FrameReceiver,
    frame: raw::Frame,
    items: PhantomData<T>,
}

impl<C: Config, H: Interrupts> Node<C, H> {
    /// Declares this rank a sender of frames on the channel `name`, with room for so many frames of `len`
    /// items, 1 to 32. A longer frame takes the room of several.
    pub fn frame_sender<T: Pod + Schema>(
        self,
        name: &str,
        room: Reserve,
        len: usize,
    ) -> Result<FrameSender<T>, Error> {
        const {
            assert_item::<C, H, T>(Role::FrameSender);
            assert!(C::FRAMES >= size_of::<T>(), "a frame sender needs room in the setting FRAMES");
        }
        let named =
            Named { longest: len.saturating_mul(size_of::<T>()), ..named::<Plain<T>>(name) };
        let raw = raw::FrameSender::declare(self, named, room.0);
        let raw = raw.map_err(|code| code.explain(true, || Name::new(name.as_bytes())))?;
        Ok(FrameSender { raw, slot: len, items: PhantomData })
    }

    /// Declares this rank the receiver of the frames of `name`.
    pub fn frame_receiver<T: Pod + Schema>(self, name: &str) -> Result<FrameReceiver<T>, Error> {
        const { assert_item::<C, H, T>(Role::FrameReceiver) };
        let raw = raw::FrameReceiver::declare(self, named::<Plain<T>>(name));
        Ok(FrameReceiver(declared(raw, name)?, PhantomData))
    }
}

const fn assert_item<C: Config, H: Interrupts + 'static, T>(role: Role) {
    assert!(size_of::<T>() != 0, "the items of a frame have at least one byte");
    assert!(align_of::<T>() <= C::LINE, "the items of a frame are aligned to more than LINE");
    Node::<C, H>::assert_fits(role, 1, 0, 0);
}

impl<T: Pod> FrameSender<T> {
    /// The frame of `len` items that `reserve` takes, for so many bytes.
    fn reserved(
        &self,
        len: usize,
        reserve: impl FnOnce(usize) -> Result<raw::Frame, Code>,
    ) -> Result<FrameMut<T>, Code> {
        let frame = reserve(len.saturating_mul(size_of::<T>()))?;
        Ok(FrameMut { sender: self.raw, frame, items: PhantomData })
    }

    /// Waits for a receiver, and for room for `len` items.
    pub fn reserve(&self, len: usize, deadline: Deadline) -> Result<FrameMut<T>, Error> {
        Ok(self.reserved(len, |bytes| self.raw.reserve(bytes, Some(&deadline)))?)
    }

    /// [`reserve`](Self::reserve) as a future.
    pub fn reserve_async(&self, len: usize) -> impl Future<Output = Result<FrameMut<T>, Error>> {
        let mut turn = Turn::new(self.raw.kernel(), self.raw.at);
        poll_fn(move |task| {
            polled(self.reserved(len, |bytes| {
                let mut frame = raw::Frame::NONE;
                let reserve = || self.raw.reserve(bytes, None).map(|it| frame = it);
                // In the queue, a long frame would hold up those that have room.
                match len <= self.slot {
                    true => turn.poll(task, Queued(reserve, || self.raw.has_room(bytes))),
                    false => turn.poll(task, Apart(reserve)),
                }?;
                Ok(frame)
            }))
        })
    }

    /// Takes room for `len` items, and fails where [`reserve`](Self::reserve) would wait.
    pub fn try_reserve(&self, len: usize) -> Result<FrameMut<T>, Error> {
        Ok(self.reserved(len, |bytes| {
            let mut frame = raw::Frame::NONE;
            let reserve = || self.raw.reserve(bytes, None).map(|it| frame = it);
            once(self.raw.kernel(), self.raw.at, reserve).map(|()| frame)
        })?)
    }

    /// Waits until the receiver has given back all that was sent. It gives [`Error::Gone`], once, if a
    /// receiver has been lost before it took some.
    pub fn flush(&self, deadline: Deadline) -> Result<(), Error> {
        Ok(block(self.raw.kernel(), &deadline, || self.raw.is_flushed())?)
    }

    /// [`flush`](Self::flush) as a future.
    pub fn flush_async(&self) -> impl Future<Output = Result<(), Error>> {
        let mut turn = Turn::new(self.raw.kernel(), self.raw.at);
        poll_fn(move |task| polled(turn.poll(task, Apart(|| self.raw.is_flushed()))))
    }

    /// How many frames were sent to a receiver that was then lost, and had not taken them.
    ///
    /// It may include the last frame that the receiver did take.
    pub fn unconfirmed(&self) -> u32 {
        self.raw.unconfirmed()
    }
}

impl<T: Pod> FrameMut<T> {
    /// Keeps only the first `len` items.
    pub fn truncate(&mut self, len: usize) {
        self.frame.len = self.frame.len.min(len.saturating_mul(size_of::<T>()));
    }

    /// One check of a send, after whose success the frame is forgotten.
    fn check(&self) -> Outcome {
        // SAFETY: this sender has reserved it, and each caller owns it.
        unsafe { self.sender.send(&self.frame, None) }
    }

    /// Sends it. It waits only if its receiver has been lost since it was reserved, for the next one.
    pub fn send(self, deadline: Deadline) -> Result<(), Error> {
        let this = ManuallyDrop::new(self);
        // SAFETY: this sender has reserved it, and it is either sent or discarded.
        Ok(unsafe { this.sender.send(&this.frame, Some(&deadline)) }?)
    }

    /// [`send`](Self::send) as a future. If that is dropped, nothing was sent.
    pub fn send_async(self) -> impl Future<Output = Result<(), Error>> {
        let (mut turn, mut held) = (Turn::new(self.sender.kernel(), self.sender.at), Some(self));
        poll_fn(move |task| {
            let check = || held.as_ref().map_or(Ok(()), Self::check);
            let sent = turn.poll(task, Apart(check));
            if sent.is_ok() {
                let _ = ManuallyDrop::new(held.take());
            }
            polled(sent)
        })
    }

    /// Sends it, and fails where [`send`](Self::send) would wait.
    pub fn try_send(self) -> Result<(), Error> {
        once(self.sender.kernel(), self.sender.at, || self.check())?;
        core::mem::forget(self);
        Ok(())
    }
}

impl<T: Pod> Deref for FrameMut<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the bytes are this frame's, start on a line, and are valid whatever they hold.
        unsafe { slice::from_raw_parts(self.frame.bytes.cast(), self.frame.len / size_of::<T>()) }
    }
}

impl<T: Pod> DerefMut for FrameMut<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the bytes start on a line, are valid whatever they hold, and have no other holder.
        unsafe {
            slice::from_raw_parts_mut(self.frame.bytes.cast(), self.frame.len / size_of::<T>())
        }
    }
}

impl<T> Drop for FrameMut<T> {
    fn drop(&mut self) {
        // SAFETY: this sender has reserved it, and it has not been sent.
        unsafe { self.sender.discard(&self.frame) }
    }
}

impl<T: Pod> FrameReceiver<T> {
    fn held(&self, frame: raw::Frame) -> Frame<T> {
        Frame { receiver: self.0, frame, items: PhantomData }
    }

    /// Waits for a frame. Each rank's come in order, and the ranks take turns.
    pub fn receive(&self, deadline: Deadline) -> Result<Frame<T>, Error> {
        match self.0.take(Some(&deadline)) {
            Ok(frame) => Ok(self.held(frame)),
            Err(code) => Err(self.0.explain(code)),
        }
    }

    /// [`receive`](Self::receive) as a future. If that is dropped, no frame is lost.
    pub fn receive_async(&self) -> impl Future<Output = Result<Frame<T>, Error>> {
        let mut turn = Turn::new(self.0.kernel(), self.0.at);
        poll_fn(move |task| {
            let mut frame = raw::Frame::NONE;
            let take = || self.0.take(None).map(|it| frame = it);
            match turn.poll(task, Queued(take, || self.0.has_frame())) {
                Ok(()) => Poll::Ready(Ok(self.held(frame))),
                Err(code) if code.is_transient() => Poll::Pending,
                Err(code) => Poll::Ready(Err(self.0.explain(code))),
            }
        })
    }

    /// Takes a frame if there is one.
    pub fn try_receive(&self) -> Result<Option<Frame<T>>, Error> {
        let mut frame = raw::Frame::NONE;
        let taken = once(self.0.kernel(), self.0.at, || self.0.take(None).map(|it| frame = it));
        super::if_any(taken.map(|()| self.held(frame)).map_err(|code| self.0.explain(code)))
    }
}

impl<T> Ready for FrameReceiver<T> {
    fn is_ready(&self) -> bool {
        self.0.is_ready()
    }
}

impl<T> Frame<T> {
    /// The rank that sent it.
    pub fn source(&self) -> Rank {
        self.frame.source()
    }
}

impl<T: Pod> Deref for Frame<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the bytes start on a line, are valid whatever they hold, and stay as they are.
        unsafe { slice::from_raw_parts(self.frame.bytes.cast(), self.frame.len / size_of::<T>()) }
    }
}

impl<T> Drop for Frame<T> {
    fn drop(&mut self) {
        // SAFETY: this receiver has taken it, and nothing borrows it any more.
        unsafe { self.receiver.give_back(&self.frame) }
    }
}
