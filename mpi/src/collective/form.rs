//! The three forms of every collective: blocking, non-blocking and persistent.

use core::cell::Cell;

use moc_kernel::Deadline;
use moc_kernel::raw::{self, Drives, Stepped};

use crate::comm::Comm;
use crate::error::Result;
use crate::ffi::Ptr;
use crate::memory::{self, Block};
use crate::port::Run;
use crate::request::{self, Request, Schedule};
use crate::table::{Entry, Handle, Shared};

pub type Outcome = core::result::Result<(), moc_kernel::Error>;

/// A collective's arguments, checked. They keep their datatypes alive.
pub trait Collective: 'static {
    /// The bytes of spare memory that it takes.
    #[inline(always)]
    fn spare(&self) -> usize {
        0
    }

    /// # Safety
    ///
    /// Its buffers, and that much memory at `spare`, are valid until the future has ended.
    async unsafe fn run<D: Drives>(&self, run: &Run<'_, D>, spare: *mut u8) -> Outcome;
}

pub trait Form: Copy {
    fn launch(self, comm: &'static Entry<Comm>, collective: impl Collective) -> Result;

    /// Itself, if it is the blocking form.
    #[inline(always)]
    fn blocking(self) -> Option<Until> {
        None
    }
}

/// A call that returns at the collective's end, or at this deadline.
#[derive(Clone, Copy)]
pub struct Until(pub Deadline);

impl Form for Until {
    #[inline(always)]
    fn blocking(self) -> Option<Until> {
        Some(self)
    }

    #[inline(always)]
    fn launch(self, comm: &'static Entry<Comm>, collective: impl Collective) -> Result {
        let whole = |spare| {
            let run = comm.raw().begin(self.0)?;
            // SAFETY: the buffers are the caller's until this returns.
            let outcome = raw::block_on(unsafe { collective.run(&run, spare) });
            Ok(run.end(outcome)?)
        };
        match collective.spare() {
            0 => whole(core::ptr::dangling_mut()),
            len => memory::lend(len, whole),
        }
    }
}

/// A call that makes a request.
#[derive(Clone, Copy)]
pub struct Later {
    pub made: Ptr<Handle<Request>>,
    pub persistent: bool,
}

struct Plan<K> {
    collective: K,
    comm: Shared<Comm>,
    spare: Option<Block>,
    /// Persistent ones may be started in any order, so their messages are told apart by this.
    number: Option<u32>,
    /// Its counts differ from another rank's. What that has left over must not meet a second start.
    has_differed: Cell<bool>,
}

impl<K: Collective> Plan<K> {
    fn begin(&self) -> Result<Run<'_, Stepped>> {
        Ok(match self.number {
            Some(_) if self.has_differed.get() => Err(moc_kernel::Error::Counts),
            Some(number) => self.comm.raw().begin_numbered(number, Stepped),
            None => self.comm.raw().begin(Stepped),
        }?)
    }

    async fn run(&self, run: Run<'_, Stepped>) -> Result {
        let spare = self.spare.as_ref().map_or(core::ptr::dangling_mut(), Block::start);
        // SAFETY: the buffers are the library's until the request has ended.
        let outcome = unsafe { self.collective.run(&run, spare) }.await;
        let outcome = run.end(outcome);
        self.has_differed.set(outcome == Err(moc_kernel::Error::Counts));
        Ok(outcome?)
    }
}

impl<K> Drop for Plan<K> {
    fn drop(&mut self) {
        if let Some(number) = self.number {
            self.comm.raw().retire_numbered(number);
        }
    }
}

impl Form for Later {
    #[inline(always)]
    fn launch(self, comm: &'static Entry<Comm>, collective: impl Collective) -> Result {
        let next = || comm.persistents.replace(comm.persistents.get().wrapping_add(1));
        let number = self.persistent.then(next);
        let spare = Some(collective.spare()).filter(|len| *len != 0).map(Block::new).transpose()?;
        let plan =
            Plan { collective, comm: comm.share(), spare, number, has_differed: false.into() };
        // SAFETY: only the future keeps the plan, and it is written unless that fails.
        let job = unsafe {
            Schedule::boxed(plan, |plan, future| {
                future.write(plan.run(plan.begin()?));
                Ok(())
            })
        };
        request::start_boxed(comm, job?, self.made, self.persistent)
    }
}
