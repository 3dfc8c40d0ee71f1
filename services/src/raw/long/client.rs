//! The client of calls that go in pieces. Each piece of the request is a call, and so is each request for
//! the next piece of the reply. A rank has one slot, which it keeps from the first to the last.

use moc_hal::Interrupts;
use moc_kernel::{Config, Kernel, Rank};

use super::{Added, Assembly, Cutter, Encode, NEXT, OVERFLOWS, START_AGAIN, head, piece, word};
use crate::code::{Code, Outcome};
use crate::directory::Named;
use crate::entry::Entry;
use crate::error::{CallError, Error};
use crate::format::{LONGEST_MESSAGE, Role};
use crate::node::Node;
use crate::raw::call::client::{ISSUED, lost, post};
use crate::raw::call::{Call, Client, ticket_at};
use crate::room::Room;
use crate::words::At;

trait Exchanging {
    fn go_on(&self, exchange: &mut Exchange<'_>, encode: Encode<'_>, buffer: &mut [u8]) -> Outcome;
    /// Tells the server that no further piece will be sent or asked for.
    fn hang_up(&self, at: At);
}

#[derive(Clone, Copy)]
pub struct LongClient {
    kernel: &'static dyn Exchanging,
    pub(crate) pieces: Client,
}

impl LongClient {
    pub fn pieces(&self) -> &Client {
        &self.pieces
    }

    /// `named` has the bytes of a request's piece.
    pub fn declare<C: Config, H: Interrupts>(
        node: Node<C, H>,
        named: Named<'_>,
    ) -> Result<Self, Code> {
        let named = Named { longest: piece(named.longest)?, ..named };
        let pieces = Client::declare_as(Role::LongClient, node, named, 1)?;
        Ok(Self { kernel: node.kernel, pieces })
    }

    pub fn begin(&self) -> Exchange<'_> {
        let (call, cutter, reply) = (self.pieces.begin(), Cutter::default(), Assembly::default());
        Exchange { client: self, call, cutter, reply, server: Rank::new(0), stage: Stage::New }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    New,
    Asking,
    /// The reply has begun to come.
    Hearing,
    /// With its result, and whether the server may have run it.
    Ended(Outcome, bool),
}

/// One call, which is withdrawn if it is dropped unanswered.
pub struct Exchange<'a> {
    client: &'a LongClient,
    call: Call<'a>,
    cutter: Cutter,
    pub reply: Assembly,
    server: Rank,
    stage: Stage,
}

impl Exchange<'_> {
    /// Takes the next step, and succeeds once `buffer`, the same at each call, holds the reply.
    pub fn go_on(&mut self, encode: Encode<'_>, buffer: &mut [u8]) -> Outcome {
        self.client.kernel.go_on(self, encode, buffer)
    }

    /// Whether a piece has left, so that no other call can go first.
    pub fn is_under_way(&self) -> bool {
        self.stage != Stage::New
    }

    /// Whether a part of the reply is in the buffer, and more is to come.
    pub fn is_half_answered(&self) -> bool {
        self.stage == Stage::Hearing
    }

    /// Ends the call with an error.
    pub fn fail(&mut self, error: Error) -> CallError {
        let _ = self.end(Err(Code::of(error)));
        CallError { error, may_have_run: matches!(self.stage, Stage::Ended(_, true)) }
    }

    /// The error for a reply that has come whole, and cannot be decoded.
    pub fn malformed(&self) -> CallError {
        CallError { error: Error::Malformed { peer: self.server }, may_have_run: true }
    }

    fn end(&mut self, result: Outcome) -> Outcome {
        let may_have_run = match self.stage {
            Stage::Ended(..) => return result,
            Stage::New => false,
            stage => {
                self.call.withdraw();
                if result.is_err() {
                    self.client.kernel.hang_up(self.client.pieces.at);
                }
                stage == Stage::Hearing || self.cutter.is_done() && self.call.1.may_have_run
            }
        };
        self.stage = Stage::Ended(result, may_have_run);
        result
    }
}

impl Drop for Exchange<'_> {
    fn drop(&mut self) {
        let _ = self.end(Err(Code::EMPTY));
    }
}

impl<C: Config, H: Interrupts> Exchanging for Kernel<C, H> {
    fn go_on(&self, exchange: &mut Exchange<'_>, encode: Encode<'_>, buffer: &mut [u8]) -> Outcome {
        let entry = Entry::new(self, exchange.client.pieces.at);
        Room::lend(LONGEST_MESSAGE, |room| {
            match exchange.stage {
                Stage::Ended(result, _) => return result,
                Stage::New => {
                    exchange.cutter.len(encode)?;
                    exchange.client.pieces.has_room()?;
                }
                Stage::Asking | Stage::Hearing => {
                    let heard = room.fill(|room| exchange.call.take_reply(room));
                    let heard = heard.and_then(|(piece, from)| hear(exchange, piece, from, buffer));
                    match heard {
                        Ok(false) => {}
                        Err(Code::EMPTY) => return Err(Code::EMPTY),
                        ended => return exchange.end(ended.map(drop)),
                    }
                }
            }
            // Nothing binds the end anew between two pieces, so all go to the same boot.
            let binding = entry.last_provider().ok_or(Code::ABSENT)?;
            let piece = match exchange.stage {
                Stage::Hearing => word(&NEXT),
                _ => exchange.cutter.cut(encode, room, binding.lengths().message()),
            };
            let Err(code) = post(entry, Some(&mut exchange.call.1), piece) else {
                if exchange.stage == Stage::New {
                    exchange.stage = Stage::Asking;
                }
                return Err(Code::EMPTY);
            };
            exchange.cutter.restart();
            if exchange.stage == Stage::New {
                return Err(code);
            }
            self.annex().refresh();
            exchange.end(Err(lost(binding.peer())))
        })
    }

    fn hang_up(&self, at: At) {
        let entry = Entry::new(self, at);
        if let Some(binding) = entry.last_provider() {
            binding.own().set(ticket_at(0), entry.own().get(ISSUED) | 1);
            self.hal().ring(binding.rank());
        }
    }
}

/// Takes in the server's answer to a piece, and says whether the reply is whole.
fn hear(
    exchange: &mut Exchange<'_>,
    piece: &[u8],
    peer: Rank,
    buffer: &mut [u8],
) -> Result<bool, Code> {
    exchange.server = peer;
    let is_asking = exchange.stage == Stage::Asking;
    match head(piece) {
        NEXT if is_asking && !exchange.cutter.is_done() => return Ok(false),
        refusal @ (START_AGAIN | OVERFLOWS) if is_asking => {
            exchange.cutter.restart();
            return if refusal == START_AGAIN { Ok(false) } else { Err(Code::TOO_LONG) };
        }
        _ => exchange.stage = Stage::Hearing,
    }
    match exchange.reply.add(buffer, piece) {
        Added::Whole => Ok(true),
        Added::Part => Ok(false),
        Added::TooLong => Err(Code::TOO_LONG),
        Added::Stray => Err(Code::of(Error::Malformed { peer })),
    }
}
