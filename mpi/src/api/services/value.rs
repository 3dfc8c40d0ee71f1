//! Latest values.

use core::cell::Cell;
use core::ffi::{c_char, c_int};

use moc_kernel::Rank;
use moc_services::raw::{self, Publisher, Seen, block};

use super::buffer::{Destination, give};
use super::node::from_handler;
use super::service::{End, Kind, Service, declare, short};
use crate::call::{attempt, deadline};
use crate::error::Class;
use crate::failure::{Result, ensure, given};
use crate::ffi::Ptr;

impl End for Publisher {
    const KIND: Kind = Kind::Publisher;
}

struct Subscriber {
    raw: raw::Subscriber,
    longest: usize,
    seen: Cell<Seen>,
    /// The rank whose value the last `moc_select` has found.
    promised: Cell<Option<Rank>>,
}

impl End for Subscriber {
    const KIND: Kind = Kind::Subscriber;
    const IS_READY: Option<fn(&Self) -> bool> = Some(|this| {
        this.promised.set(this.raw.has_newer(this.seen.get()));
        this.promised.get().is_some()
    });
}

impl Subscriber {
    fn with_seen<R>(&self, work: impl FnOnce(&mut Seen) -> R) -> R {
        // SAFETY: `work` neither waits nor makes a C call, and no handler may use a subscriber.
        work(unsafe { &mut *self.seen.as_ptr() })
    }
}

#[unsafe(no_mangle)]
extern "C" fn moc_value_publisher_typed(
    service: Ptr<Service>,
    name: Ptr<c_char>,
    fingerprint: u32,
    longest: usize,
) -> c_int {
    declare("moc_value_publisher", service, (name, fingerprint, longest), |node, named| {
        short(longest)?;
        Ok(Publisher::declare(node, named)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_value_subscriber_typed(
    service: Ptr<Service>,
    name: Ptr<c_char>,
    fingerprint: u32,
    longest: usize,
) -> c_int {
    declare("moc_value_subscriber", service, (name, fingerprint, longest), |node, named| {
        let longest = short(longest)?;
        let raw = raw::Subscriber::declare(node, named)?;
        // SAFETY: the library has one kernel.
        let seen = Cell::new(unsafe { Seen::new() });
        Ok(Subscriber { raw, longest, seen, promised: Cell::new(None) })
    })
}

fn publish(service: Ptr<Service>, buffer: Ptr<u8>, len: usize) -> Result {
    let publisher = service.end::<Publisher>()?;
    give(buffer, len, |bytes| publisher.publish(bytes))
}

#[unsafe(no_mangle)]
extern "C" fn moc_value_publish(service: Ptr<Service>, buffer: Ptr<u8>, len: usize) -> c_int {
    attempt("moc_value_publish", || publish(service, buffer, len))
}

#[unsafe(no_mangle)]
extern "C" fn moc_value_interrupt_publish(
    service: Ptr<Service>,
    buffer: Ptr<u8>,
    len: usize,
) -> c_int {
    from_handler(|| publish(service, buffer, len))
}

#[unsafe(no_mangle)]
extern "C" fn moc_value_read(
    service: Ptr<Service>,
    buffer: Ptr<u8>,
    room: usize,
    len: Ptr<usize>,
    until: u64,
) -> c_int {
    attempt("moc_value_read", || {
        let this = service.end::<Subscriber>()?;
        let read = Destination(buffer, room, len).fill(this.longest, |room| {
            let promised = this.promised.take();
            let look = || this.with_seen(|seen| this.raw.take_change(seen, room, promised));
            let ended = block(this.raw.kernel(), &deadline(until), look);
            this.with_seen(|seen| seen.note(ended));
            ended
        });
        read.map(drop)
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_value_age(
    service: Ptr<Service>,
    microseconds: Ptr<u64>,
    is_live: Ptr<c_int>,
) -> c_int {
    attempt("moc_value_age", || {
        let Subscriber { raw, seen, .. } = service.end()?;
        let mut seen = seen.get();
        ensure(seen.is_some(), &(Class::Arg, "the moc_service has read no value"))?;
        raw.review(&mut seen);
        is_live.offer(seen.is_live.into());
        given(microseconds.set(raw.age(&seen).as_micros().try_into().unwrap_or(u64::MAX)))
    })
}
