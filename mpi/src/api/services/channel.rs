//! Channels.

use core::ffi::{c_char, c_int};

use moc_services::Ready;
use moc_services::raw::{self, Sender, WhenFull};

use super::buffer::{Destination, give};
use super::node::from_handler;
use super::service::{End, Kind, Service, declare, short};
use crate::call::{attempt, deadline, unpooled};
use crate::error::Class;
use crate::failure::Failure;
use crate::ffi::Ptr;

impl End for Sender {
    const KIND: Kind = Kind::Sender;
}

struct Receiver {
    raw: raw::Receiver,
    longest: usize,
}

impl End for Receiver {
    const KIND: Kind = Kind::Receiver;
    const IS_READY: Option<fn(&Self) -> bool> = Some(|this| this.raw.is_ready());
}

#[unsafe(no_mangle)]
extern "C" fn moc_channel_sender_typed(
    service: Ptr<Service>,
    name: Ptr<c_char>,
    fingerprint: u32,
    longest: usize,
    reserve: usize,
    when_full: c_int,
) -> c_int {
    declare("moc_channel_sender", service, (name, fingerprint, longest), |node, named| {
        let policy = [WhenFull::Wait, WhenFull::Refuse, WhenFull::Drop].get(when_full as usize);
        let policy =
            *policy.ok_or(Failure::Mistake(&(Class::Arg, "there is no such MOC_WHEN_FULL")))?;
        short(longest)?;
        Ok(Sender::declare(node, named, reserve, policy)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_channel_receiver_typed(
    service: Ptr<Service>,
    name: Ptr<c_char>,
    fingerprint: u32,
    longest: usize,
) -> c_int {
    declare("moc_channel_receiver", service, (name, fingerprint, longest), |node, named| {
        let longest = short(longest)?;
        Ok(Receiver { raw: raw::Receiver::declare(node, named)?, longest })
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_channel_send(
    service: Ptr<Service>,
    buffer: Ptr<u8>,
    len: usize,
    until: u64,
) -> c_int {
    attempt(unpooled!("moc_channel_send"), || {
        let sender = service.end::<Sender>()?;
        give(buffer, len, |bytes| sender.send(bytes, deadline(until)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_channel_interrupt_send(
    service: Ptr<Service>,
    buffer: Ptr<u8>,
    len: usize,
) -> c_int {
    from_handler(|| {
        let sender = service.end::<Sender>()?;
        give(buffer, len, |bytes| sender.try_send(bytes))
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_channel_flush(service: Ptr<Service>, until: u64) -> c_int {
    attempt("moc_channel_flush", || Ok(service.end::<Sender>()?.flush(deadline(until))?))
}

#[unsafe(no_mangle)]
extern "C" fn moc_channel_counts(
    service: Ptr<Service>,
    dropped: Ptr<u32>,
    unconfirmed: Ptr<u32>,
) -> c_int {
    attempt("moc_channel_counts", || {
        let sender = service.end::<Sender>()?;
        dropped.offer(sender.dropped());
        unconfirmed.offer(sender.unconfirmed());
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_channel_receive(
    service: Ptr<Service>,
    buffer: Ptr<u8>,
    room: usize,
    len: Ptr<usize>,
    source: Ptr<c_int>,
    until: u64,
) -> c_int {
    attempt("moc_channel_receive", || {
        let (Receiver { raw, longest }, to) = (service.end()?, Destination(buffer, room, len));
        to.fill(*longest, |room| raw.receive(room, &deadline(until))).map(|from| source.offer(from))
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_channel_interrupt_receive(
    service: Ptr<Service>,
    buffer: Ptr<u8>,
    room: usize,
    len: Ptr<usize>,
    source: Ptr<c_int>,
) -> c_int {
    from_handler(|| {
        let (Receiver { raw, longest }, to) = (service.end()?, Destination(buffer, room, len));
        to.fill(*longest, |room| raw.try_receive(room)).map(|from| source.offer(from))
    })
}
