//! Starting, replacing and resetting other cores.

mod error;
mod futures;
mod image;

use crc::{Digest, NoTable};
use heapless::Vec;
use moc_hal::{CoreError, Cores, Fence, Interrupts};
use moc_kernel::{Config, Kernel, Rank};

pub use self::error::SpawnError;
use self::image::CRC;
pub use self::image::{Header, find_image};
use crate::format::LOADING;
use crate::node::Node;
use crate::words::Own;

/// Controls other cores, while their peers carry on. To those, each step looks like a restart.
///
/// A core that hangs with interrupts masked may hold up a stop for 2 s, so tasks use the `_async` forms.
#[derive(Clone, Copy)]
pub struct Supervisor<P> {
    chip: &'static dyn Chip,
    cores: P,
}

/// What a supervisor needs of the kernel.
trait Chip {
    fn ranks(&self) -> u8;
    /// Has every rank see that a core is gone, which rings nobody itself.
    fn tell_of_stop(&self);
    /// Names the load that is under way: a count above its rank.
    fn loading(&self) -> u32;
    fn set_loading(&self, rank: Rank);
}

impl<C: Config, H: Interrupts> Chip for Kernel<C, H> {
    fn ranks(&self) -> u8 {
        self.hal().ranks() as u8
    }

    fn tell_of_stop(&self) {
        // No later send of this rank may go to the boot that was stopped.
        self.hal().fence(Fence::Full);
        self.annex().refresh();
        (0..self.hal().ranks()).for_each(|rank| self.hal().ring(rank));
    }

    fn loading(&self) -> u32 {
        Own::annex(self.annex()).map_or(0, |annex| annex.get(LOADING))
    }

    fn set_loading(&self, rank: Rank) {
        let name = (self.loading() | 0xff).wrapping_add(1) | rank.index() as u32;
        Own::annex(self.annex()).inspect(|annex| annex.keep(LOADING, name));
    }
}

impl<C: Config, H: Interrupts> Node<C, H> {
    /// Takes control of the cores that `cores` reaches, such as `moc_rt::Cores`.
    pub fn supervisor<P: Cores>(self, cores: P) -> Supervisor<P> {
        Supervisor { chip: self.kernel, cores }
    }
}

impl<P: Cores> Supervisor<P> {
    /// Parks `rank`.
    pub fn stop(&self, rank: Rank) -> Result<(), SpawnError> {
        if Rank::new(self.chip.loading() as u8) == rank {
            self.chip.set_loading(rank);
        }
        self.cores.stop(rank.index())?;
        self.chip.tell_of_stop();
        Ok(())
    }

    /// Starts the program of `rank` again, whether that runs, hangs or has ended.
    pub fn reset(&self, rank: Rank) -> Result<(), SpawnError> {
        self.stop(rank)?;
        // SAFETY: it has just been parked, and keeps its program.
        Ok(unsafe { self.cores.start(rank.index(), None) }?)
    }

    /// Has `rank` run `image` in place of its program. An image that is refused leaves it as it was.
    ///
    /// An image is trusted as an executable is by whoever runs it: its checksum is no signature.
    pub fn spawn(&self, rank: Rank, image: &[u8]) -> Result<(), SpawnError> {
        for is_trial in [true, false] {
            let mut loader = Loader { is_trial, ..self.load(rank) };
            loader.write(image)?;
            loader.finish()?;
        }
        Ok(())
    }

    /// [`spawn`](Self::spawn) for an image that comes in parts, such as messages from another rank.
    pub fn load(&self, rank: Rank) -> Loader<'_, P> {
        Loader {
            supervisor: self,
            rank,
            is_trial: false,
            name: 0,
            stage: Stage::Header(Vec::new()),
        }
    }
}

/// An image on its way to a core. That is stopped once the header has come and suits it, so a
/// fault after that, or a loader that is dropped, leaves it parked. A rank loads one image at a time.
pub struct Loader<'a, P> {
    supervisor: &'a Supervisor<P>,
    rank: Rank,
    /// It only checks, and leaves the core alone.
    is_trial: bool,
    /// What the chip calls this load.
    name: u32,
    stage: Stage,
}

enum Stage {
    Header(Vec<u8, { size_of::<Header>() }>),
    Body { header: Header, done: u32, sum: Digest<'static, u32, NoTable> },
    Failed(SpawnError),
}

impl<P: Cores> Loader<'_, P> {
    /// Takes the next part, of any length. After a failure every call gives the same one.
    pub fn write(&mut self, bytes: &[u8]) -> Result<(), SpawnError> {
        self.take(bytes).inspect_err(|&error| self.stage = Stage::Failed(error))
    }

    fn take(&mut self, mut bytes: &[u8]) -> Result<(), SpawnError> {
        let (Supervisor { chip, cores }, rank) = (self.supervisor, self.rank);
        if let Stage::Header(start) = &mut self.stage {
            let part;
            (part, bytes) =
                bytes.split_at_checked(start.capacity() - start.len()).unwrap_or((bytes, &[]));
            let _ = start.extend_from_slice(part);
            let header = match Header::read(start) {
                Err(SpawnError::CutShort) => return Ok(()),
                header => header?,
            };
            header.suit(
                &cores.slot(rank.index()).ok_or(CoreError::NotControlled)?,
                rank,
                chip.ranks(),
            )?;
            if !self.is_trial {
                self.supervisor.stop(rank)?;
                chip.set_loading(rank);
                self.name = chip.loading();
            }
            self.stage = Stage::Body { header, done: 0, sum: CRC.digest() };
        }
        self.is_current()?;
        match &mut self.stage {
            Stage::Body { header, done, .. } if bytes.len() > (header.len - *done) as usize => {
                Err(SpawnError::Corrupt)
            }
            Stage::Body { header, done, sum } if !bytes.is_empty() => {
                if !self.is_trial {
                    // SAFETY: it was parked once the header was found to suit the slot, and no
                    // start has superseded this load. The bytes lie within the header's length.
                    unsafe { cores.load(rank.index(), header.address + *done, bytes) }?;
                }
                sum.update(bytes);
                *done += bytes.len() as u32;
                Ok(())
            }
            Stage::Failed(error) => Err(*error),
            _ => Ok(()),
        }
    }

    /// The checksum covers what was written, which must still be all that the core holds.
    fn is_current(&self) -> Result<(), SpawnError> {
        let is_loading = !self.is_trial && matches!(self.stage, Stage::Body { .. });
        if is_loading && self.supervisor.chip.loading() != self.name {
            Err(SpawnError::Superseded)
        } else {
            Ok(())
        }
    }

    /// Starts the core, if all of the image has come and is sound.
    pub fn finish(self) -> Result<(), SpawnError> {
        self.is_current()?;
        match self.stage {
            Stage::Body { header, done, sum } if done == header.len => {
                if sum.finalize() != header.body_checksum {
                    return Err(SpawnError::Corrupt);
                }
                if !self.is_trial {
                    let (cores, program) = (&self.supervisor.cores, header.program());
                    // SAFETY: it is still parked, and holds all of an image that suits its slot.
                    unsafe { cores.start(self.rank.index(), Some(program)) }?;
                }
                Ok(())
            }
            Stage::Failed(error) => Err(error),
            _ => Err(SpawnError::CutShort),
        }
    }
}
