//! Sends that their owners write in place.
//!
//! A draft in its envelope has its place in the order of envelopes, so later sends queue behind it.
//! One in a block takes its place only when it ends.

use moc_hal::Hal;

use super::Sends;
use super::ids::{Marks, Stage};
use super::message::{Message, Mode};
use crate::config::{Config, Id};
use crate::error::{End, Error};
use crate::link::{Link, Tx};
use crate::names::{Owner, Rank};
use crate::wire::envelope::Header;

impl<C: Config> Sends<C> {
    /// Where the draft `id` is written.
    pub fn draft_address<H: Hal>(&self, link: &Link<C, H>, id: Id<C>) -> usize {
        match self.peers[link.peer()].ids[id].block() {
            Some(block) => self.common.staging.place(block).1,
            None => Tx::payload(link, id),
        }
    }

    /// Sends the draft `id` as `message`, unless its peer was lost meanwhile, or without that
    /// discards it.
    pub fn end_draft<H: Hal>(
        &mut self,
        link: &mut Link<C, H>,
        mut id: Id<C>,
        message: Option<&Message<C>>,
    ) -> Result<(), Error> {
        let (common, outbound) = (&mut self.common, &mut self.peers[link.peer()]);
        let (record, block) = (&outbound.ids[id], outbound.ids[id].block());
        if record.stage != Stage::Draft {
            return outbound.finish(link, common, id).result(Rank::of(link.peer()), 0);
        }
        outbound.disown(id);
        match (block, message) {
            (Some(_), None) => outbound.end(link, common, id, End::Cancelled),
            (Some(_), Some(message)) => {
                outbound.ids.free(id);
                id = outbound.ids.claim();
                let message = Message { mode: Mode::Buffered, owner: Owner::NOBODY, ..*message };
                outbound.accept(id, &message, block);
            }
            (None, None) if outbound.ids.unclaim(id) => {}
            (None, _) => {
                let record = &mut outbound.ids[id];
                (record.stage, record.marks) = (Stage::Queued, Marks::FILLED);
                record.header.set(Header::WITHDRAWN, message.is_none());
            }
        }
        if outbound.owned != 0 || common.is_wanted {
            link.port().wake_tasks();
        }
        self.transmit(link);
        link.health()
    }
}
