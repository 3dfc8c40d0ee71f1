//! The types that say for how long a send's buffer is valid. A [`Message`] alone says nothing of that.

use core::marker::PhantomData;
use core::ops::Deref;

use super::message::{Message, Mode};
use crate::buffer::{Buffer, Readable, ReadableBytes};
use crate::config::{Config, Id, Peer};
use crate::names::Owner;
use crate::wire::envelope::Label;

/// A message that can be copied. Holding one proves that its buffer may be read for `'a`, unless it
/// is a draft, which has only a length.
#[repr(transparent)]
pub(crate) struct Sendable<'a, C: Config>(Message<C>, PhantomData<Readable<'a>>);

impl<'a, C: Config> Sendable<'a, C> {
    pub fn new(data: Readable<'a>, label: Label, peer: Peer<C>, mode: Mode, owner: Owner) -> Self {
        Self(Message { buffer: data.buffer(), label, peer, mode, owner }, PhantomData)
    }

    pub fn draft(len: usize, label: Label, peer: Peer<C>) -> Self {
        let buffer = Buffer::new(core::ptr::null(), len);
        Self(Message { buffer, label, peer, mode: Mode::Draft, owner: Owner::CALLER }, PhantomData)
    }

    pub fn owned_by(self, owner: Owner) -> Self {
        Self(Message { owner, ..self.0 }, PhantomData)
    }

    /// # Safety
    ///
    /// Unless the message is a draft, its buffer may be read for `'a`.
    pub unsafe fn from_ref(message: &'a Message<C>) -> &'a Self {
        // SAFETY: the wrapper is transparent.
        unsafe { &*core::ptr::from_ref(message).cast() }
    }

    /// Its bytes, if the early return is for it. A list's walk would cost every send its registers.
    pub fn early_bytes(&self) -> Option<ReadableBytes<'a>> {
        if self.buffer.contiguous().is_none()
            || matches!(self.mode, Mode::Synchronous | Mode::Draft)
        {
            return None;
        }
        // SAFETY: it is no draft.
        unsafe { Readable::new(self.buffer) }.bytes()
    }
}

impl<C: Config> Deref for Sendable<'_, C> {
    type Target = Message<C>;

    fn deref(&self) -> &Message<C> {
        &self.0
    }
}

/// Leave to start one send. Holding one proves that the engine may keep the buffer's address: it stays
/// valid and unchanged until that send is finished, or for a future in each of the send's [`OwnTurn`]s.
///
/// No lifetime can say that, since the send's owner may be forgotten. It is not `Copy`, since a second
/// send would have no owner to finish it.
pub(crate) struct Loan<'a, C: Config>(&'a Sendable<'a, C>);

impl<'a, C: Config> Loan<'a, C> {
    /// # Safety
    ///
    /// The send that starts from this is finished before its buffer is released. With [`Mode::Polled`],
    /// it only has no turn afterwards.
    pub unsafe fn new(message: &'a Sendable<'a, C>) -> Self {
        Self(message)
    }

    /// One for a message of which the engine keeps no bytes: it has none, or is copied as it starts.
    /// Where that is a constant, so is the check.
    pub fn checked(message: &'a Sendable<'a, C>) -> Option<Self> {
        let is_empty = message.buffer.is_empty() && message.buffer.contiguous().is_some();
        if is_empty || message.mode.must_copy() { Some(Self(message)) } else { None }
    }

    pub fn message(&self) -> &'a Sendable<'a, C> {
        self.0
    }
}

/// The ID of a send whose caller is at work. Holding one proves that its buffer may be read for `'a`, even
/// if it is a future's.
pub(crate) struct OwnTurn<'a, C: Config>(Id<C>, PhantomData<Readable<'a>>);

impl<C: Config> OwnTurn<'_, C> {
    /// # Safety
    ///
    /// The send's buffer is valid while this lives, and this goes only to the sends to that send's peer.
    pub unsafe fn new(id: Id<C>) -> Self {
        Self(id, PhantomData)
    }

    pub fn id(self) -> Id<C> {
        self.0
    }
}

impl<C: Config> Clone for OwnTurn<'_, C> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: Config> Copy for OwnTurn<'_, C> {}
