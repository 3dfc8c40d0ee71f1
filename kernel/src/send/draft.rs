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
use crate::link::{Link, Links, Tx};
use crate::names::{Owner, Rank};
use crate::wire::envelope::Header;
use crate::wire::lane::{KEPT_IDS, Layout};

impl<C: Config> Sends<C> {
    /// The early return of a draft that fits an envelope. If it gives nothing, it has had no effect.
    pub fn begin_draft<H: Hal>(
        &mut self,
        links: &mut Links<C, H>,
        message: &Message<C>,
    ) -> Option<Id<C>> {
        let (link, outbound) = (&links[message.peer], &mut self.peers[message.peer]);
        if message.buffer.len() > Layout::<C>::INLINE
            || !outbound.is_clear(link)
            || !link.is_by_cpu()
        {
            return None;
        }
        let id = outbound.ids.claim();
        outbound.accept(id, message, None);
        self.active.insert(message.peer);
        self.trace_levels(links, message.peer);
        Some(id)
    }

    /// The early return of [`end_draft`](Self::end_draft), for one in its envelope with no other send
    /// waiting. If it says no, it has had no effect.
    pub fn send_draft<H: Hal>(&mut self, link: &mut Link<C, H>, id: Id<C>) -> bool {
        let outbound = &mut self.peers[link.peer()];
        let record = &outbound.ids[id];
        let is_plain = record.stage == Stage::Draft && record.block().is_none();
        let is_alone =
            outbound.owned == 1 && outbound.queue.is_empty() && outbound.ids.is_backlog(id);
        if !(is_plain
            && is_alone
            && link.is_up()
            && outbound.tx.is_open()
            && !self.common.is_wanted)
        {
            return false;
        }
        outbound.disown(id);
        outbound.ids.pop_backlog(id);
        outbound.ids.set_limit(Some(KEPT_IDS));
        self.active.remove(link.peer());
        let record = &mut outbound.ids[id];
        record.stage = Stage::Left;
        Tx::describe(link, id, record.label(), record.len);
        Tx::publish(link, id, record.header);
        true
    }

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
            link.per_core().wake_tasks();
        }
        self.transmit(link);
        self.peers[link.peer()].clear_if_idle();
        link.health()
    }
}
