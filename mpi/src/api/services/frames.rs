//! Frames.

use core::ffi::{c_char, c_int};

use moc_services::raw::{self, Code, FrameReceiver, FrameSender, block};
use moc_services::{Error as E, Ready};

use super::buffer::number;
use super::service::{End, Kind, Service, declare, no_room};
use crate::call::{attempt, deadline, unpooled};
use crate::error::Class;
use crate::failure::{Failure, Result, ensure, given};
use crate::ffi::Ptr;

impl End for FrameSender {
    const KIND: Kind = Kind::FrameSender;
}

impl End for FrameReceiver {
    const KIND: Kind = Kind::FrameReceiver;
    const IS_READY: Option<fn(&Self) -> bool> = Some(Self::is_ready);
}

/// A `moc_frame`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Frame {
    raw: raw::Frame,
    owner: Ptr<Service>,
    /// The bytes that it had when it was handed out.
    whole: usize,
    source: c_int,
}

/// Runs `end` on a frame that is held, with its owner. If that succeeds, it is held no more.
#[inline(always)]
fn let_go<T: End>(frame: Ptr<Frame>, end: impl FnOnce(&T, &raw::Frame) -> Result) -> Result {
    let place = given(frame.cell())?;
    let Frame { raw, owner, whole, .. } = place.get();
    let is_held = !raw.bytes.is_null() && raw.len <= whole;
    ensure(is_held, &(Class::Arg, "the moc_frame is not held, or has grown"))?;
    end(owner.end()?, &raw)?;
    place.update(|mut frame| {
        frame.raw.bytes = core::ptr::null_mut();
        frame
    });
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn moc_frame_sender(
    service: Ptr<Service>,
    name: Ptr<c_char>,
    fingerprint: u32,
    slot: usize,
    reserve: usize,
) -> c_int {
    declare(unpooled!("moc_frame_sender"), service, (name, fingerprint, slot), |node, named| {
        Ok(FrameSender::declare(node, named, reserve)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_frame_receiver(
    service: Ptr<Service>,
    name: Ptr<c_char>,
    fingerprint: u32,
) -> c_int {
    declare("moc_frame_receiver", service, (name, fingerprint, 0), |node, named| {
        Ok(FrameReceiver::declare(node, named)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_frame_reserve(
    owner: Ptr<Service>,
    len: usize,
    frame: Ptr<Frame>,
    until: u64,
) -> c_int {
    attempt("moc_frame_reserve", || {
        let (sender, place) = (owner.end::<FrameSender>()?, given(frame.cell())?);
        let raw = sender.reserve(len, Some(&deadline(until)))?;
        place.set(Frame { raw, owner, whole: len, source: 0 });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_frame_send(frame: Ptr<Frame>, until: u64) -> c_int {
    attempt("moc_frame_send", || {
        let_go(frame, |sender: &FrameSender, frame| {
            // SAFETY: `let_go` has seen that this sender holds it, and ends that once it has gone.
            Ok(unsafe { sender.send(frame, Some(&deadline(until))) }?)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_frame_discard(frame: Ptr<Frame>) -> c_int {
    attempt("moc_frame_discard", || {
        let_go(frame, |sender: &FrameSender, frame| {
            // SAFETY: `let_go` has seen that this sender holds it, and ends that.
            unsafe { sender.discard(frame) };
            Ok(())
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_frame_receive(owner: Ptr<Service>, frame: Ptr<Frame>, until: u64) -> c_int {
    attempt("moc_frame_receive", || {
        let (receiver, place) = (owner.end::<FrameReceiver>()?, given(frame.cell())?);
        let raw = receiver.take(Some(&deadline(until))).map_err(|code| explain(receiver, code))?;
        place.set(Frame { raw, owner, whole: raw.len, source: number(raw.source()) });
        Ok(())
    })
}

/// A core that reads its peer by DMA needs room for copies.
#[cold]
fn explain(receiver: &FrameReceiver, code: Code) -> Failure {
    match receiver.explain(code) {
        E::NoRoomForFrames { name, lacking } => no_room(name.as_str().as_bytes(), (lacking, true)),
        _ => code.into(),
    }
}

#[unsafe(no_mangle)]
extern "C" fn moc_frame_release(frame: Ptr<Frame>) -> c_int {
    attempt("moc_frame_release", || {
        let_go(frame, |receiver: &FrameReceiver, frame| {
            // SAFETY: `let_go` has seen that this receiver holds it, and ends that.
            unsafe { receiver.give_back(frame) };
            Ok(())
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_frame_flush(service: Ptr<Service>, until: u64) -> c_int {
    attempt("moc_frame_flush", || {
        let sender = service.end::<FrameSender>()?;
        Ok(block(sender.kernel(), &deadline(until), || sender.is_flushed())?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn moc_frame_unconfirmed(service: Ptr<Service>, count: Ptr<u32>) -> c_int {
    attempt("moc_frame_unconfirmed", || {
        given(count.set(service.end::<FrameSender>()?.unconfirmed()))
    })
}
