//! Buffered sends. Each is a packed copy in the attached buffer, sent by a request of its own.

use core::cell::Cell;
use core::ffi::c_int;
use core::ptr;

use moc_kernel::Deadline;
use moc_kernel::raw::{self, Mode};

use super::{Action, Request};
use crate::comm::{self, Comm};
use crate::datatype::Message;
use crate::error::{Class, Error, Result, call, require};
use crate::ffi::{Address, Global, Ptr, natural};
use crate::point_to_point::Destination;
use crate::table::{Entry, Shared};

type Link = Cell<Option<&'static Header>>;

/// What comes before each copy. The list is in the order of addresses.
struct Header {
    next: Link,
    end: usize,
    request: Shared<Request>,
}

struct Attached {
    memory: Cell<Option<(*mut u8, usize)>>,
    first: Link,
}

static ATTACHED: Global<Attached> =
    Global(Attached { memory: Cell::new(None), first: Cell::new(None) });

/// Frees the room of the sends that have ended, and gives the first one's failure.
fn reclaim() -> Result {
    let (mut link, mut result) = (&ATTACHED.0.first, Ok(()));
    while let Some(header) = link.get() {
        if header.request.has_ended() {
            link.set(header.next.get());
            result = result.and(header.request.report(None));
            // SAFETY: it has left the list, so nothing reads it again.
            drop(unsafe { ptr::read(&header.request) });
        } else {
            link = &header.next;
        }
    }
    result
}

/// The first gap for a header and `len` bytes, and the link that is to lead to it.
fn find_room(len: usize) -> Option<(&'static Link, *mut Header)> {
    let (base, size) = ATTACHED.memory.get()?;
    let (mut link, mut free) = (&ATTACHED.0.first, base.addr());
    loop {
        let start = free.next_multiple_of(align_of::<Header>());
        let limit = link.get().map_or(base.addr() + size, |next| ptr::from_ref(next).addr());
        if limit.checked_sub(start + size_of::<Header>()).is_some_and(|room| room >= len) {
            return Some((link, base.with_addr(start).cast()));
        }
        let next = link.get()?;
        (link, free) = (&next.next, next.end);
    }
}

pub fn send(comm: &'static Entry<Comm>, message: &Message, to: Destination) -> Result {
    if to.is_none() {
        return Ok(());
    }
    comm.inner().kernel().progress();
    reclaim()?;
    let len = message.len();
    let no_room = Error::Call(Class::Buffer, "no buffer with room for the message is attached");
    let (link, header) = find_room(len).ok_or(no_room)?;
    let (bytes, action) = (header.wrapping_add(1).cast::<u8>(), Action::Send(to, Mode::Standard));
    // SAFETY: the gap is aligned and long enough, and is the library's until the send has ended.
    unsafe {
        message.pack(0, bytes, len);
        let request = Request::new(comm, Message::bytes(bytes, len), action, false)?;
        Request::start(&request, action)?;
        header.write(Header { next: link.clone(), end: bytes.addr() + len, request });
        link.set(Some(&*header));
    }
    // One that has left already need not hold a request until the next buffered send.
    reclaim()
}

/// Waits until the attached buffer holds no message.
pub fn drain() -> Result {
    let mut result = Ok(());
    raw::wait(comm::kernel()?, Deadline::NEVER, &mut || {
        result = result.and(reclaim());
        ATTACHED.first.get().is_none()
    });
    result
}

#[unsafe(no_mangle)]
extern "C" fn MPI_Buffer_attach(buffer: Address, size: c_int) -> c_int {
    call("MPI_Buffer_attach", || {
        require(ATTACHED.memory.get().is_none(), Class::Buffer, "a buffer is already attached")?;
        require(size == 0 || !buffer.pointer().is_null(), Class::Buffer, "the buffer is null")?;
        ATTACHED.memory.set(Some((buffer.pointer(), natural(size)?)));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn MPI_Buffer_detach(buffer: Ptr<*mut u8>, size: Ptr<c_int>) -> c_int {
    call("MPI_Buffer_detach", || {
        let (buffer, size) = (buffer.cell()?, size.cell()?);
        let drained = drain();
        let (base, len) = ATTACHED.memory.take().unwrap_or((ptr::null_mut(), 0));
        buffer.set(base);
        size.set(len as c_int);
        drained
    })
}
