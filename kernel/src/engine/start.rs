//! Starting an engine: checking the port, taking an incarnation, and publishing the header.

use moc_hal::{Fence, Hal, Reach};

use super::lane::{Lanes, OwnHeader};
use super::{Engine, Link};
use crate::capacity::Capacity;
use crate::capacity::sealed::Storage;
use crate::config::Config;
use crate::error::StartError;
use crate::wire::{self, header};

impl<C: Config, H: Hal> Engine<C, H> {
    /// Whether `hal` offers what configuration `C` needs.
    pub fn admit(hal: &H) -> Result<(), StartError> {
        let (rank, ranks) = (hal.rank(), hal.ranks());
        if rank >= ranks || ranks > C::Ranks::N {
            return Err(StartError::Ranks { rank, ranks, most: C::Ranks::N });
        }
        let needed =
            hal.dma().map_or(1, |dma| moc_hal::Dma::limits(dma).align).max(hal.cache_line());
        if needed > C::LINE {
            return Err(StartError::LineTooSmall { line: C::LINE, needed });
        }
        let needed = wire::window_bytes::<C>(ranks);
        for owner in 0..ranks {
            let window = hal.window(owner);
            if window.len < needed {
                return Err(StartError::WindowTooSmall { len: window.len, needed });
            }
            if window.base & (C::LINE - 1) != 0 {
                return Err(StartError::WindowMisaligned { address: window.base, line: C::LINE });
            }
            let by_dma = owner != rank && window.reach.contains(Reach::DMA) && hal.dma().is_some();
            if !window.reach.contains(Reach::CPU) && !by_dma {
                return Err(StartError::WindowUnreachable { owner });
            }
        }
        Ok(())
    }

    /// Builds an engine in place, since a large one would not fit the stack, and greets the peers
    /// that are there.
    ///
    /// # Safety
    ///
    /// `this` is valid for writes and all zeros, and `hal` has passed [`admit`](Self::admit).
    pub unsafe fn start(this: *mut Self, hal: &'static H) {
        // SAFETY: zeros are valid for every field but those written here. Links past the last rank
        // get this rank's own lanes, and are never used.
        let this = unsafe {
            (&raw mut (*this).hal).write(hal);
            (&raw mut (*this).awaited).write(None);
            (&raw mut (*this).blocks).write(C::Blocks::empty());
            let links = (&raw mut (*this).links).cast::<Link<C, H>>();
            for peer in 0..C::Ranks::N {
                let lanes = Lanes::new(hal, if peer < hal.ranks() { peer } else { hal.rank() });
                Link::start(links.add(peer), lanes);
            }
            &mut *this
        };
        this.contexts[0usize] = 1;
        this.incarnation = this.next_incarnation();
        this.write_header();
        this.round(super::Round::Plain);
    }

    /// A number that no peer can take for an earlier run of this rank.
    fn next_incarnation(&self) -> u32 {
        // Counts are spread out, so that no skip below reaches the number of a later boot.
        let counted = self.hal.boot_count().map(|count| count.rotate_left(7));
        let mut next = counted.unwrap_or_else(|| OwnHeader::of(self.hal).get(header::LATEST));
        // Each echo rules out two numbers. The bound holds even if a peer keeps changing its echo.
        let mut skips = 2 * moc_hal::MAX_RANKS + 1;
        loop {
            (next, skips) = (next.wrapping_add(1), skips - usize::from(skips != 0));
            let is_echoed = |link: &Link<C, H>| {
                link.lanes.echo().is_ok_and(|echo| echo == next || echo == !next)
            };
            if next != 0 && (skips == 0 || !self.links.as_slice().iter().any(is_echoed)) {
                return next;
            }
        }
    }

    fn write_header(&self) {
        let (hal, own, ranks) = (self.hal, OwnHeader::of(self.hal), self.hal.ranks());
        own.set(header::INCARNATION, 0);
        own.set(header::LATEST, self.incarnation);
        hal.fence(Fence::Release);
        for index in 0..(header::SEEN - header::SETTINGS) / 4 + ranks {
            own.set(header::SETTINGS + 4 * index, header::setting::<C>(index, ranks));
        }
        hal.fence(Fence::Release);
        own.set(header::INCARNATION, self.incarnation);
        // Of two ranks that start together, at least one sees the other.
        hal.fence(Fence::Full);
    }
}
