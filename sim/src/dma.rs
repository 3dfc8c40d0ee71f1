//! DMA engines whose transfers finish late and land in any order.

use moc_hal::{Channel, Direction, Dma, DmaLimits, DmaState, Reach, Transfer};

use crate::core::Core;
use crate::flight::{DmaChannel, Flight};
use crate::machine::{Machine, Path};
use crate::memory::Place;
use crate::store::holds;

/// The most parts in which a transfer lands.
const PARTS: usize = 6;

impl Machine {
    fn start_transfer(
        &mut self,
        rank: usize,
        channel: Channel,
        transfer: Transfer,
    ) -> Result<(), String> {
        let Transfer { direction, peer, len, .. } = transfer;
        if channel == Channel::Bulk {
            self.probing.note_change("made it fetch a message")?;
        }
        let limits = self.chip.cores[rank].engine.ok_or("used a DMA engine that it lacks")?;
        if self.cores[rank].channels[channel as usize].flight.is_some() {
            return Err(format!("started a transfer on the busy {channel:?} channel"));
        }
        let address = transfer.local as usize;
        let is_aligned = (address | transfer.remote | len).is_multiple_of(limits.align);
        if len == 0 || len > limits.longest || !is_aligned {
            let remote = transfer.remote;
            return Err(format!(
                "started a transfer of {len} bytes between {address:#x} and {remote:#x}, which \
                 breaks {limits:?}"
            ));
        }
        let local = self.own_place(rank, address, len).ok_or("gave DMA memory out of its reach")?;
        let remote = self.locate(rank, transfer.remote, len, Reach::DMA)?;
        if remote.owner != peer {
            return Err(format!("named rank {peer} for a transfer with rank {}", remote.owner));
        }
        if direction == Direction::Put {
            self.begin_write(rank, remote, len)?;
        }
        // The engine sees earlier stores, but only a fence waits for a clean.
        if !self.chip.cores[rank].cached {
            self.release(rank);
        }
        let part_len = len.div_ceil(1 + self.random.below(PARTS)).next_multiple_of(4);
        let pace = match channel {
            Channel::Control => self.random.pick(&[1, 1, 1, 2, 2, 2, 3, 12]),
            Channel::Bulk => self.random.pick(&[1, 4, 30, 300]),
        };
        let flight = Flight {
            direction,
            local,
            remote,
            len,
            part_len,
            parts_left: (1 << len.div_ceil(part_len)) - 1,
            pace,
            fails: !self.probing.is_running() && self.random.one_in(self.chip.dma_fails_one_in),
            boot: self.cores[rank].boots,
            due: self.memory.now + 1 + self.random.below(pace) as u64,
        };
        self.check_target(&flight)?;
        self.cores[rank].transfers += 1;
        self.cores[rank].channels[channel as usize] =
            DmaChannel { flight: Some(flight), failed: false };
        self.wake_by(flight.due);
        // No time passes in a probe, so its transfers end at once.
        while self.probing.is_running()
            && let Some(flight) = &mut self.cores[rank].channels[channel as usize].flight
        {
            flight.due = self.memory.now;
            self.advance_transfer(rank, channel as usize)?;
        }
        Ok(())
    }

    /// Checks that no eviction can undo what a get writes.
    fn check_target(&self, flight: &Flight) -> Result<(), String> {
        let Flight { local: Place { owner, offset }, len, .. } = *flight;
        let (Direction::Get, Path::Cached(cache)) = (flight.direction, &self.cores[owner].path)
        else {
            return Ok(());
        };
        if !holds(&self.memory.layout.bounce, offset, len) && (offset | len) % self.chip.line != 0 {
            return Err("let DMA write part of a cache line".into());
        }
        if cache.is_dirty(&self.memory, offset, len) {
            return Err("let DMA write memory whose cache line is dirty".into());
        }
        Ok(())
    }

    /// Lands one part of the transfer on a channel, if one is due.
    pub(crate) fn advance_transfer(&mut self, rank: usize, channel: usize) -> Result<(), String> {
        let now = self.memory.now;
        let Some(mut flight) = self.cores[rank].channels[channel].flight.filter(|f| f.due <= now)
        else {
            return Ok(());
        };
        if flight.boot != self.cores[rank].boots {
            return Err("restarted while a transfer from before its reset was running".into());
        }
        let mut part = self.random.below(PARTS);
        while flight.parts_left & 1 << part == 0 {
            part = (part + 1) % PARTS;
        }
        flight.parts_left &= !(1 << part);
        flight.due = now + 1 + self.random.below(flight.pace) as u64;
        let ended = flight.parts_left == 0;
        if ended {
            self.check_target(&flight)?;
        }
        flight.fails &= self.chip.dma_fails_one_in != 0;
        if !(ended && flight.fails) {
            self.land_part(&flight, part * flight.part_len)?;
        } else {
            self.probing.excuse();
        }
        self.cores[rank].channels[channel] =
            DmaChannel { flight: (!ended).then_some(flight), failed: flight.fails };
        self.faults_struck += u64::from(ended && flight.fails);
        if ended && channel == Channel::Bulk as usize {
            self.ring(rank);
        }
        Ok(())
    }

    fn land_part(&mut self, flight: &Flight, start: usize) -> Result<(), String> {
        let (local, remote) = (flight.local.plus(start), flight.remote.plus(start));
        let (from, to) = match flight.direction {
            Direction::Get => (remote, local),
            Direction::Put => (local, remote),
        };
        self.check_live(to)?;
        self.scratch.resize(flight.part_len.min(flight.len - start), 0);
        self.memory.ram(from.owner).read(from.offset, &mut self.scratch);
        self.memory.land_bytes(local.owner, to, &self.scratch);
        if let Path::Cached(cache) = &mut self.cores[local.owner].path {
            cache.note(local);
            if flight.direction == Direction::Get {
                cache.note_landing(&self.memory, local, self.scratch.len());
            }
        }
        Ok(())
    }

    /// Checks that DMA has finished with a buffer that goes back to its owner.
    pub(crate) fn check_release(&self, rank: usize, at: usize, len: usize) -> Result<(), String> {
        let base = self.memory.stores[rank].view.address();
        let mut flights = self.cores[rank].channels.iter().filter_map(|channel| channel.flight);
        let overlaps = |flight: Flight| {
            let start = base + flight.local.offset;
            start.max(at) < (start + flight.len).min(at + len)
        };
        if flights.any(overlaps) {
            return Err("released a buffer that DMA still uses".into());
        }
        Ok(())
    }
}

// SAFETY: a transfer is checked to lie in simulated memory, and moves only while its channel holds
// it. `start` lands earlier stores, `poll` makes later loads fresh, and nothing else is given the
// bounce buffer.
unsafe impl Dma for Core {
    fn limits(&self) -> DmaLimits {
        self.kind().engine.expect("only a core with an engine hands it out")
    }

    fn bounce(&self) -> *mut [u8] {
        self.part(|layout| &layout.bounce)
    }

    fn reaches(&self, local: *const u8, len: usize) -> bool {
        self.machine().own_place(self.rank, local as usize, len).is_some()
    }

    unsafe fn start(&self, channel: Channel, transfer: Transfer) {
        self.step(|machine| machine.start_transfer(self.rank, channel, transfer));
    }

    unsafe fn poll(&self, channel: Channel) -> DmaState {
        self.step(|machine| {
            let DmaChannel { flight, failed } = machine.cores[self.rank].channels[channel as usize];
            if flight.is_some() {
                return Ok(DmaState::Busy);
            }
            machine.catch_up(self.rank);
            Ok(if failed { DmaState::Failed } else { DmaState::Done })
        })
    }

    unsafe fn stop(&self, channel: Channel) {
        self.step(|machine| {
            let channel = &mut machine.cores[self.rank].channels[channel as usize];
            channel.failed |= channel.flight.take().is_some();
            Ok(())
        });
    }
}
