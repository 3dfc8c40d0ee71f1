//! The server of calls that go in pieces. It has one call at a time, and hears only that caller meanwhile.

use moc_hal::Interrupts;
use moc_kernel::{Config, Kernel, Rank};

use super::{Added, Assembly, Cutter, Encode, NEXT, OVERFLOWS, START_AGAIN, head, piece, word};
use crate::code::{Code, Outcome};
use crate::directory::Named;
use crate::entry::Entry;
use crate::error::Error;
use crate::format::entry::{LENGTHS, STATE};
use crate::format::{LONGEST_MESSAGE, Lengths, Role};
use crate::node::Node;
use crate::raw::call::server::take_from;
use crate::raw::call::{NEWEST, Server, Ticket, ticket_at};
use crate::room::Room;
use crate::words::At;

/// In the state: not 0 while there is a handle.
const IS_IN_USE: usize = STATE + 4;

trait Following {
    /// Takes the next call of the client that made the one of `ticket`, or fails once there will be none.
    fn take_next(&self, at: At, room: &mut Room<'_>, ticket: &mut Ticket) -> Outcome;
}

#[derive(Clone, Copy)]
pub struct LongServer {
    kernel: &'static dyn Following,
    pub(crate) pieces: Server,
}

/// What a server's buffer holds.
#[derive(Clone, Copy)]
pub struct Request {
    pub assembly: Assembly,
    /// That of its last piece.
    ticket: Ticket,
    is_whole: bool,
}

impl Request {
    /// An empty one.
    ///
    /// # Safety
    ///
    /// It, and all that is copied or taken from it, goes only to the ends of one kernel. They do not check
    /// the rank that it keeps.
    #[allow(unsafe_code)]
    pub unsafe fn new() -> Self {
        // SAFETY: the ticket goes only where this does.
        Self { assembly: Assembly::default(), ticket: unsafe { Ticket::new() }, is_whole: false }
    }

    /// Hands out the request that is whole, which then has to be answered or abandoned.
    pub fn take(&mut self) -> Reply {
        self.is_whole = false;
        Reply { ticket: self.ticket, cutter: Cutter::default(), is_asked: true }
    }
}

impl LongServer {
    pub fn pieces(&self) -> &Server {
        &self.pieces
    }

    /// `named` has the bytes of a reply's piece. Until it [leaves](Self::leave), there is no other of that name.
    pub fn declare<C: Config, H: Interrupts>(
        node: Node<C, H>,
        named: Named<'_>,
    ) -> Result<Self, Code> {
        let (reply, named) = (piece(named.longest)?, Named { longest: LONGEST_MESSAGE, ..named });
        let pieces = Server::declare_as(Role::LongServer, node, named, 1, reply)?;
        if pieces.kernel().swap(pieces.at, IS_IN_USE, 1) != 0 {
            return Err(Code::of(Error::Redeclared));
        }
        Ok(Self { kernel: node.kernel, pieces })
    }

    /// Takes a piece into `buffer`, the same at each call, and succeeds once that holds a whole request.
    pub fn fill(&self, request: &mut Request, buffer: &mut [u8]) -> Outcome {
        if request.is_whole {
            return Ok(());
        }
        Room::lend(LONGEST_MESSAGE, |room| {
            let (piece, _) = room.fill(|room| {
                if request.assembly.left != 0 {
                    match self.kernel.take_next(self.pieces.at, room, &mut request.ticket) {
                        Err(code) if !code.is_transient() => request.assembly.left = 0,
                        taken => return taken,
                    }
                }
                self.pieces.take(room, &mut request.ticket)
            })?;
            let (ticket, asks_for_reply) = (&request.ticket, head(piece) == NEXT);
            match request.assembly.add(buffer, piece) {
                Added::Whole => {
                    request.is_whole = true;
                    return Ok(());
                }
                // The caller rings with its next piece, or as it hangs up.
                Added::Part => return self.pieces.reply(ticket, word(&NEXT)).and(Err(Code::EMPTY)),
                Added::Stray if asks_for_reply => self.pieces.abandon(ticket),
                Added::Stray => self.pieces.reply(ticket, word(&START_AGAIN))?,
                Added::TooLong => self.pieces.reply(ticket, word(&OVERFLOWS))?,
            }
            // Other callers have had their ring.
            self.pieces.kernel().wake_tasks();
            Err(Code::AGAIN)
        })
    }

    pub fn leave(&self, request: &mut Request) {
        if request.is_whole {
            request.take().abandon(self);
        }
        self.pieces.kernel().swap(self.pieces.at, IS_IN_USE, 0);
    }
}

/// A reply on its way.
pub struct Reply {
    ticket: Ticket,
    cutter: Cutter,
    /// Whether the call of that ticket has yet to be answered.
    is_asked: bool,
}

impl Reply {
    pub fn caller(&self) -> Rank {
        self.ticket.peer()
    }

    /// Sends the next piece if the caller has asked for it, and succeeds with the last. With
    /// `is_all_or_none` it fails with no effect unless there is only one.
    pub fn go_on(
        &mut self,
        server: &LongServer,
        encode: Encode<'_>,
        is_all_or_none: bool,
    ) -> Outcome {
        let (pieces, len) = (&server.pieces, self.cutter.len(encode)?);
        let longest = Lengths(pieces.kernel().get(pieces.at, LENGTHS)).reply();
        if is_all_or_none && len + 4 > longest {
            return Err(Code::TOO_LONG);
        }
        Room::lend(LONGEST_MESSAGE, |room| {
            if !self.is_asked {
                let (piece, peer) =
                    room.fill(|room| server.kernel.take_next(pieces.at, room, &mut self.ticket))?;
                // The caller has given up, and this is the start of its next call.
                if head(piece) != NEXT {
                    pieces.reply(&self.ticket, word(&START_AGAIN))?;
                    return Err(Code::of(Error::Gone { peer }));
                }
            }
            self.is_asked = false;
            pieces.reply(&self.ticket, self.cutter.cut(encode, room, longest))?;
            if self.cutter.is_done() { Ok(()) } else { Err(Code::EMPTY) }
        })
    }

    /// Says that there will be no reply. A caller that has had a part hears so at the server's next check.
    pub fn abandon(&mut self, server: &LongServer) {
        if core::mem::take(&mut self.is_asked) {
            server.pieces.abandon(&self.ticket);
        }
    }

    /// Says that the request could not be decoded, so the call has not run.
    pub fn refuse(self, server: &LongServer) {
        server.pieces.refuse(&self.ticket);
    }
}

impl<C: Config, H: Interrupts> Following for Kernel<C, H> {
    fn take_next(&self, at: At, room: &mut Room<'_>, ticket: &mut Ticket) -> Outcome {
        let (entry, peer) = (Entry::new(self, at), ticket.peer());
        if !entry.is_bound() {
            entry.bind(None)?;
        }
        let (binding, gone) =
            (entry.binding(entry.binding_offset(peer.index())), Code::of(Error::Gone { peer }));
        if binding.boot() != ticket.boot || !binding.is_live() {
            return Err(gone);
        }
        let word = |offset| binding.their_word(binding.their_binding_alone(), offset)?.ok_or(gone);
        let newest = word(NEWEST)?;
        if word(ticket_at(0))? & 1 != 0 {
            return Err(gone);
        }
        if newest == binding.own().get(NEWEST) {
            return Err(Code::EMPTY);
        }
        take_from(entry, Some(room), ticket, binding.at, newest)
    }
}
