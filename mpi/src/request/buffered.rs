//! Buffered sends. Each is a packed copy in an attached buffer, sent by a request of its own.

use core::cell::Cell;
use core::ptr;

use moc_kernel::Deadline;
use moc_kernel::raw::{self, Mode};

use super::job::Job;
use super::state::{Action, Request};
use super::{detached, progress};
use crate::comm::{self, Comm, Destination};
use crate::datatype::Message;
use crate::error::{Class, Error, Result, require};
use crate::ffi::{Global, Hook};
use crate::memory::Block;
use crate::pool::Pool;
use crate::status::Status;
use crate::table::{Entry, Shared, Stored, stored};

/// A communicator, or else the whole process.
pub type Owner = Option<&'static Entry<Comm>>;

struct Sending {
    request: Shared<Request>,
    /// How many were made in its buffer before it.
    number: u64,
    /// Its memory, if the buffer is automatic.
    _block: Option<Block>,
}

/// An attached buffer.
pub struct Buffer {
    owner: Option<Shared<Comm>>,
    /// `None` is `MPI_BUFFER_AUTOMATIC`.
    memory: Option<*mut [u8]>,
    copies: Pool<Sending>,
    made: Cell<u64>,
}

stored!(Buffer, BUFFERS, Buffer, "buffer");

/// [`detach_all`], once a buffer has been attached. A program that attaches none does not link it.
static DETACH: Hook<fn(Owner) -> Result> = Hook::new();

fn attached() -> impl Iterator<Item = Shared<Buffer>> {
    Entry::<Buffer>::all().filter(|buffer| buffer.is_published())
}

fn find(owner: Owner) -> Option<Shared<Buffer>> {
    attached().find(|it| it.owner.as_ref().map(|comm| comm.handle()) == owner.map(Entry::handle))
}

impl Buffer {
    /// Frees the room of the sends that have ended. It gives the first one's failure, and says whether
    /// one is left of the first `made`.
    fn reclaim(&self, made: u64) -> (Result, bool) {
        let (mut result, mut is_left) = (Ok(()), false);
        self.copies.release(|Sending { request, number, .. }, _| {
            let has_ended = request.has_ended();
            if has_ended {
                result = result.and(request.report(None));
            }
            is_left |= !has_ended && *number < made;
            has_ended
        });
        (result, is_left)
    }

    /// Waits for the sends that it holds now.
    fn flush(&self) -> Result {
        let (made, mut result) = (self.made.get(), Ok(()));
        if !self.copies.is_empty() {
            raw::wait(comm::kernel()?, Deadline::NEVER, &mut || {
                let (outcome, is_left) = self.reclaim(made);
                result = result.and(outcome);
                !is_left
            });
        }
        result
    }
}

/// One that has failed stays, for a buffered send or a detach to report.
fn collect(show: &mut dyn FnMut(&Request)) {
    for buffer in Entry::<Buffer>::all() {
        buffer.copies.release(|Sending { request, .. }, _| {
            let has_ended = request.has_ended();
            if !has_ended {
                show(request);
            }
            has_ended && request.report(None).is_ok()
        });
    }
}

pub fn attach(owner: Owner, memory: Option<*mut [u8]>) -> Result {
    require(find(owner).is_none(), Class::Buffer, "a buffer is already attached")?;
    DETACH.set(Some(detach_all));
    let owner = owner.map(Entry::share);
    Shared::new(Buffer { owner, memory, copies: Pool::new(), made: 0.into() })?.publish();
    Ok(())
}

/// Takes a buffer back once its sends have ended. It gives its memory, if there is a buffer, and how
/// they went.
pub fn detach(owner: Owner) -> (Option<Option<*mut [u8]>>, Result) {
    let Some(buffer) = find(owner) else { return (None, Ok(())) };
    buffer.entry().withdraw();
    (Some(buffer.memory), buffer.flush())
}

/// Detaches the buffer of a communicator that is being freed, or with no `owner` every buffer.
pub fn finish(owner: Owner) -> Result {
    DETACH.get().map_or(Ok(()), |detach| detach(owner))
}

fn detach_all(owner: Owner) -> Result {
    match owner {
        Some(_) => detach(owner).1,
        None => attached().try_for_each(|it| detach(it.owner.as_ref().map(Shared::entry)).1),
    }
}

pub fn flush(owner: Owner) -> Result {
    find(owner).map_or(Ok(()), |buffer| buffer.flush())
}

/// A flush as a request.
pub struct Flush {
    buffer: Option<Shared<Buffer>>,
    made: u64,
    result: Cell<Result>,
}

impl Flush {
    pub fn new(owner: Owner) -> Self {
        let buffer = find(owner);
        Self { made: buffer.as_ref().map_or(0, |it| it.made.get()), buffer, result: Ok(()).into() }
    }
}

impl Job for Flush {
    fn has_ended(&self) -> bool {
        let (outcome, is_left) =
            self.buffer.as_ref().map_or((Ok(()), false), |it| it.reclaim(self.made));
        self.result.update(|result| result.and(outcome));
        !is_left
    }

    fn report(&self, to: Option<&Cell<Status>>) -> Result {
        Status::EMPTY.report(to);
        self.result.get()
    }

    fn cancel(&self) -> Result {
        Ok(())
    }
}

pub fn send(comm: &'static Entry<Comm>, message: &Message, to: Destination) -> Result {
    const NO_ROOM: Error =
        Error::Call(Class::Buffer, "no buffer with room for the message is attached");
    static SINGLE: Global<Pool<Sending>> = Global(Pool::new());
    if to.is_none() {
        return Ok(());
    }
    let buffer = find(Some(comm)).or_else(|| find(None)).ok_or(NO_ROOM)?;
    // Another task may free the datatype while this one waits for room.
    let _held = message.hold();
    detached::include_buffered(collect);
    progress::progress(comm.inner().kernel());
    buffer.reclaim(0).0?;
    let (len, action) = (message.len(), Action::Send(to, Mode::Standard));
    let whole = len.saturating_add(Pool::<Sending>::OVERHEAD);
    let mut block = buffer.memory.is_none().then(|| Block::new(whole)).transpose()?;
    // No wait may come within the pool's insertion, so the request's entry is made sure of first.
    progress::make_room();
    if Shared::<Request>::is_full() {
        return Err(Request::FULL);
    }
    require(buffer.is_published(), Class::Buffer, "another task has detached the buffer")?;
    let own = block.as_ref().map(|block| ptr::slice_from_raw_parts_mut(block.start(), whole));
    let (pool, memory) = match own {
        Some(memory) => (&SINGLE.0, memory),
        None => (&buffer.entry().copies, buffer.memory.ok_or(NO_ROOM)?),
    };
    // SAFETY: the copy's bytes are the library's until its send has ended.
    let start = |bytes| unsafe {
        message.pack(0, bytes, len);
        let request = progress::new(comm, Message::bytes(bytes, len), action, false)?;
        Request::start(&request, action)?;
        let number = buffer.made.replace(buffer.made.get() + 1);
        Ok(Sending { request, number, _block: block.take() })
    };
    // SAFETY: the memory is the pool's, and with an entry free, starting a send neither waits nor collects.
    unsafe { pool.insert(memory, len, start) }.ok_or(NO_ROOM)??;
    buffer.copies.adopt(&SINGLE);
    // One that has left already need not hold a request until the next buffered send.
    buffer.reclaim(0).0
}
