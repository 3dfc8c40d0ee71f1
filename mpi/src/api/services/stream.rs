//! Streams.

use core::cell::Cell;
use core::ffi::{c_char, c_int};

use moc_services::raw::{self, Code, Stream, WhenSlow, block};

use super::buffer::{Destination, give};
use super::node::from_handler;
use super::service::{End, Kind, Service, declare, short};
use crate::call::{attempt, deadline};
use crate::error::Class;
use crate::failure::Failure;
use crate::ffi::Ptr;

impl End for Stream {
    const KIND: Kind = Kind::Stream;
}

pub struct Listener {
    raw: raw::Listener,
    longest: usize,
    /// The error for the loss of the event that the last `moc_select` has found.
    promised: Cell<Option<Code>>,
}

impl End for Listener {
    const KIND: Kind = Kind::Listener;
    const IS_READY: Option<fn(&Self) -> bool> = Some(|this| {
        this.promised.set(this.raw.has_event().ok());
        this.promised.get().is_some()
    });
}

impl Listener {
    pub fn leave(&self) {
        self.raw.leave();
    }
}

/// A `moc_heard`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Heard {
    source: c_int,
    missed: u32,
    has_restarted: c_int,
}

#[unsafe(no_mangle)]
extern "C" fn moc_stream_publisher(
    service: Ptr<Service>,
    name: Ptr<c_char>,
    fingerprint: u32,
    longest: usize,
    reserve: usize,
    when_slow: c_int,
) -> c_int {
    declare("moc_stream_publisher", service, (name, fingerprint, longest), |node, named| {
        let policy = [WhenSlow::Wait, WhenSlow::Overwrite].get(when_slow as usize);
        let policy =
            *policy.ok_or(Failure::Mistake(&(Class::Arg, "there is no such MOC_WHEN_SLOW")))?;
        short(longest)?;
        Ok(Stream::declare(node, named, reserve, policy)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_stream_listener(
    service: Ptr<Service>,
    name: Ptr<c_char>,
    fingerprint: u32,
    longest: usize,
) -> c_int {
    declare("moc_stream_listener", service, (name, fingerprint, longest), |node, named| {
        let longest = short(longest)?;
        let raw = raw::Listener::declare(node, named)?;
        Ok(Listener { raw, longest, promised: Cell::new(None) })
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_stream_publish(
    service: Ptr<Service>,
    buffer: Ptr<u8>,
    len: usize,
    until: u64,
) -> c_int {
    attempt("moc_stream_publish", || {
        let stream = service.end::<Stream>()?;
        give(buffer, len, |event| stream.publish(event, deadline(until)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_stream_interrupt_publish(
    service: Ptr<Service>,
    buffer: Ptr<u8>,
    len: usize,
) -> c_int {
    from_handler(|| {
        let stream = service.end::<Stream>()?;
        give(buffer, len, |event| stream.try_publish(event))
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_stream_next(
    service: Ptr<Service>,
    buffer: Ptr<u8>,
    room: usize,
    len: Ptr<usize>,
    heard: Ptr<Heard>,
    until: u64,
) -> c_int {
    attempt("moc_stream_next", || {
        let (Listener { raw, longest, promised }, mut with) =
            (service.end()?, raw::Heard::default());
        let source = Destination(buffer, room, len).fill(*longest, |room| {
            let promised = promised.take();
            block(raw.kernel(), &deadline(until), || match raw.take(room, &mut with) {
                Err(code) if code.is_transient() => Err(promised.unwrap_or(code)),
                taken => taken,
            })
        })?;
        heard.offer(Heard {
            source,
            missed: with.missed,
            has_restarted: with.has_restarted.into(),
        });
        Ok(())
    })
}
