//! A DMA engine that C code describes in a `moc_dma`.

use core::ffi::{c_int, c_void};

use moc_hal::{Channel, Direction, Dma, DmaLimits, DmaState, Reach, Transfer};

use crate::error::Class;
use crate::failure::{Result, ensure};

type Context = *mut c_void;

/// `moc_dma`, where each field is explained.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Engine {
    context: Context,
    align: usize,
    longest: usize,
    get_above: usize,
    put_above: usize,
    is_only_way: c_int,
    bounce: *mut u8,
    bounce_bytes: usize,
    reaches: Option<extern "C" fn(Context, *const u8, usize) -> c_int>,
    start: Option<extern "C" fn(Context, c_int, c_int, u32, usize, *mut u8, usize)>,
    poll: Option<extern "C" fn(Context, c_int) -> c_int>,
    stop: Option<extern "C" fn(Context, c_int)>,
}

impl Engine {
    #[inline(always)]
    pub fn is_given(&self) -> bool {
        self.start.is_some()
    }

    /// Refuses what the kernel takes on trust. `edges` has the bits of the lendable memory's ends.
    pub fn check(&self, cache_line: usize, edges: usize) -> Result {
        let is_whole = self.poll.is_some() && self.stop.is_some();
        ensure(is_whole, &(Class::Arg, "a moc_dma needs start, poll and stop"))?;
        ensure(
            self.align.is_power_of_two(),
            &(Class::Arg, "the moc_dma's align is no power of two"),
        )?;
        let is_aligned = edges.is_multiple_of(self.align);
        ensure(
            is_aligned,
            &(Class::Arg, "lendable does not start and end on the moc_dma's align"),
        )?;
        let unit = self.align.max(cache_line).max(4);
        ensure(
            self.longest != 0 && self.longest.is_multiple_of(unit),
            &(
                Class::Arg,
                "the moc_dma's longest is no multiple of 4, of its align and of the cache line",
            ),
        )?;
        ensure(
            !self.bounce.is_null()
                && self.bounce_bytes != 0
                && (self.bounce.addr() | self.bounce_bytes).is_multiple_of(unit),
            &(
                Class::Arg,
                "the moc_dma's bounce must start and end on 4, its align and the cache line",
            ),
        )
    }

    /// How a core with this engine gets at another's memory.
    #[inline(always)]
    pub fn reach(&self) -> Reach {
        if self.is_only_way != 0 { Reach::DMA } else { Reach::all() }
    }
}

// SAFETY: the struct is a private copy, and `moc.h` passes the trait's duties on to its author.
unsafe impl Dma for Engine {
    fn limits(&self) -> DmaLimits {
        let Self { align, longest, get_above, put_above, .. } = *self;
        DmaLimits { align, longest, get_above, put_above }
    }

    fn bounce(&self) -> *mut [u8] {
        core::ptr::slice_from_raw_parts_mut(self.bounce, self.bounce_bytes)
    }

    fn reaches(&self, local: *const u8, len: usize) -> bool {
        self.reaches.is_none_or(|reaches| reaches(self.context, local, len) != 0)
    }

    unsafe fn start(&self, channel: Channel, transfer: Transfer) {
        let Transfer { direction, peer, remote, local, len } = transfer;
        let (channel, is_put) = (number(channel), (direction == Direction::Put).into());
        self.start
            .inspect(|start| start(self.context, channel, is_put, peer as u32, remote, local, len));
    }

    unsafe fn poll(&self, channel: Channel) -> DmaState {
        match self.poll.map(|poll| poll(self.context, number(channel))) {
            Some(0) => DmaState::Done,
            Some(1) => DmaState::Busy,
            _ => DmaState::Failed,
        }
    }

    unsafe fn stop(&self, channel: Channel) {
        self.stop.inspect(|stop| stop(self.context, number(channel)));
    }
}

fn number(channel: Channel) -> c_int {
    (channel == Channel::Bulk).into()
}
