//! Channels whose messages go in pieces.

use core::cell::Cell;
use core::ffi::{c_char, c_int};

use moc_services::raw::{self, Inbox, LongSender, Outcome, block};

use super::buffer::{Buffer, bytes, number};
use super::service::{End, Kind, Service, declare};
use crate::call::{attempt, deadline, unpooled};
use crate::ffi::Ptr;

impl End for LongSender {
    const KIND: Kind = Kind::LongSender;
}

pub struct LongReceiver {
    raw: raw::LongReceiver,
    buffer: Buffer,
    inbox: Cell<Inbox>,
}

impl End for LongReceiver {
    const KIND: Kind = Kind::LongReceiver;
    const IS_READY: Option<fn(&Self) -> bool> = Some(|this| this.look().is_ok());
}

impl LongReceiver {
    fn look(&self) -> Outcome {
        let mut inbox = self.inbox.get();
        let filled = self.buffer.lend(|buffer| self.raw.fill(&mut inbox, buffer));
        self.inbox.set(inbox);
        filled
    }

    pub fn leave(&self) {
        self.raw.leave();
    }
}

#[unsafe(no_mangle)]
extern "C" fn moc_long_sender(
    service: Ptr<Service>,
    name: Ptr<c_char>,
    fingerprint: u32,
    piece: usize,
    reserve: usize,
) -> c_int {
    declare("moc_long_sender", service, (name, fingerprint, piece), |node, named| {
        Ok(LongSender::declare(node, named, reserve)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_long_receiver(
    service: Ptr<Service>,
    name: Ptr<c_char>,
    fingerprint: u32,
    buffer: Ptr<u8>,
    room: usize,
) -> c_int {
    declare("moc_long_receiver", service, (name, fingerprint, room), |node, named| {
        let buffer = Buffer::new(buffer, room)?;
        let raw = raw::LongReceiver::declare(node, named)?;
        // SAFETY: the library has one kernel.
        Ok(LongReceiver { raw, buffer, inbox: Cell::new(unsafe { Inbox::new() }) })
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_long_send(
    service: Ptr<Service>,
    buffer: Ptr<u8>,
    len: usize,
    until: u64,
) -> c_int {
    attempt("moc_long_send", || {
        let (sender, message) = (service.end::<LongSender>()?, bytes(buffer, len)?);
        let mut outgoing = sender.begin();
        let look = || outgoing.go_on(&|to| to.bytes(message));
        Ok(block(sender.pieces().kernel(), &deadline(until), look)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_long_receive(
    service: Ptr<Service>,
    len: Ptr<usize>,
    source: Ptr<c_int>,
    until: u64,
) -> c_int {
    attempt(unpooled!("moc_long_receive"), || {
        let this = service.end::<LongReceiver>()?;
        block(this.raw.pieces().kernel(), &deadline(until), || this.look())?;
        let mut inbox = this.inbox.get();
        source.offer(number(inbox.take()));
        len.offer(this.buffer.lend(|buffer| inbox.assembly.message(buffer).len()));
        this.inbox.set(inbox);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_long_flush(service: Ptr<Service>, until: u64) -> c_int {
    attempt("moc_long_flush", || {
        Ok(service.end::<LongSender>()?.pieces().flush(deadline(until))?)
    })
}
