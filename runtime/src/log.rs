//! The `defmt` logger.

use core::cell::UnsafeCell;
use core::mem::MaybeUninit;

use moc_board::Board;
use moc_board::report::{self, Kind};
use moc_kernel::Rank;

use crate::board::{Current, tell};
use crate::mask::Mask;

/// Room for a sink, and the function that calls one of its type.
type Room = MaybeUninit<[usize; 4]>;
type Sink = (Room, unsafe fn(&Room, &[u8], bool));

/// Has this rank's `defmt` frames go to `sink` from now on, and not to the tool, as on a core that has no
/// probe. It gets each frame in parts, and is told which is the last. It holds at most four words:
///
/// ```text
/// let log = node.log_writer(1024)?;
/// moc_rt::forward_logs(move |part, is_last| log.write(part, is_last));
/// ```
pub fn forward_logs<F: Fn(&[u8], bool) + Copy + Send + 'static>(sink: F) {
    const { assert!(size_of::<F>() <= size_of::<Room>() && align_of::<F>() <= align_of::<Room>()) };
    let (mut room, _mask) = (Room::uninit(), Mask::new());
    // SAFETY: the sink fits the room, with which alone its function is called. Under the mask nothing else
    // uses the frame.
    unsafe {
        room.as_mut_ptr().cast::<F>().write(sink);
        let call = |room: &Room, part: &[u8], is_last| (*room.as_ptr().cast::<F>())(part, is_last);
        (*FRAME.0.get()).pending.sink = Some((room, call));
    }
}

/// Has the tool print a `defmt` frame that `source` has forwarded, by that rank's own image, and say how many
/// it has `dropped`. It is a sink for a `LogReader`.
pub fn print_log(source: Rank, frame: &[u8], dropped: u32) {
    let (rank, _mask) = (source.index(), Mask::new());
    if rank < Current::ranks() {
        report::encode(rank, Kind::Forwarded, frame, Current::report);
        if dropped != 0 {
            report::encode(rank, Kind::Dropped, &dropped.to_le_bytes(), Current::report);
        }
    }
}

/// The bytes of a frame that have not been reported yet.
struct Pending {
    bytes: [u8; report::LONGEST],
    len: usize,
    sink: Option<Sink>,
}

impl Pending {
    fn push(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            if self.len == self.bytes.len() {
                self.report(false);
            }
            self.bytes[self.len] = byte;
            self.len += 1;
        }
    }

    fn report(&mut self, is_last: bool) {
        match &self.sink {
            // SAFETY: the two were stored together.
            Some((room, call)) => unsafe { call(room, &self.bytes[..self.len], is_last) },
            None => tell(Kind::Log, &self.bytes[..self.len]),
        }
        self.len = 0;
    }
}

struct Frame {
    /// Held from `acquire` to `release`.
    mask: Option<Mask>,
    encoder: defmt::Encoder,
    pending: Pending,
}

struct Shared(UnsafeCell<Frame>);

// SAFETY: the frame is only used under the mask.
unsafe impl Sync for Shared {}

static FRAME: Shared = Shared(UnsafeCell::new(Frame {
    mask: None,
    encoder: defmt::Encoder::new(),
    pending: Pending { bytes: [0; report::LONGEST], len: 0, sink: None },
}));

#[defmt::global_logger]
struct Logger;

// SAFETY: a frame holds the mask from `acquire` to `release`, and a nested frame panics.
unsafe impl defmt::Logger for Logger {
    fn acquire() {
        let mask = Mask::new();
        // SAFETY: under the mask nothing else runs, and no method keeps the reference.
        let Frame { mask: held, encoder, pending } = unsafe { &mut *FRAME.0.get() };
        assert!(held.is_none(), "a value logged something while it was being logged");
        *held = Some(mask);
        encoder.start_frame(|bytes| pending.push(bytes));
    }

    unsafe fn write(bytes: &[u8]) {
        // SAFETY: the caller has acquired the logger.
        let Frame { encoder, pending, .. } = unsafe { &mut *FRAME.0.get() };
        encoder.write(bytes, |bytes| pending.push(bytes));
    }

    unsafe fn flush() {}

    unsafe fn release() {
        let _mask = {
            // SAFETY: the caller has acquired the logger, and the reference ends before the mask.
            let Frame { mask, encoder, pending } = unsafe { &mut *FRAME.0.get() };
            encoder.end_frame(|bytes| pending.push(bytes));
            pending.report(true);
            mask.take()
        };
    }
}

// Defined here for every board, since a hosted link has no `defmt.x` to give them defaults.
defmt::timestamp!("");
