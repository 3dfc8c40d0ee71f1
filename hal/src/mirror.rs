//! What a port over a network has to be told.

use core::convert::Infallible;

/// The part of a port whose peers cannot read this rank's memory, and so keep copies of it. The kernel
/// says here which bytes a peer will read, before it writes the word that tells that peer of them.
pub trait Mirror {
    /// `peer` will read these bytes of this rank's window. No other peer needs them.
    ///
    /// # Safety
    ///
    /// They lie in the window, and have all been written.
    unsafe fn offer_staged(&self, peer: usize, offset: usize, len: usize);

    /// Any peer may read these bytes of this rank's annex, as it may a word that was stored.
    ///
    /// # Safety
    ///
    /// They have just been written with [`Hal::write`](crate::Hal::write).
    unsafe fn offer_annex(&self, address: usize, len: usize);

    /// `peer` may fetch these bytes of a region, as the message `id`. A port with one region can thus
    /// show each peer only what it is offered.
    ///
    /// # Safety
    ///
    /// They stay as they are until [`end_offers`](Self::end_offers) names the message.
    unsafe fn offer_lent(&self, peer: usize, id: usize, offset: usize, len: usize);

    /// The buffer of the message `id` to `peer`, or those of all, may change once this returns.
    fn end_offers(&self, peer: usize, id: Option<usize>);
}

/// That of a port which has none.
impl Mirror for Infallible {
    unsafe fn offer_staged(&self, _: usize, _: usize, _: usize) {}
    unsafe fn offer_annex(&self, _: usize, _: usize) {}
    unsafe fn offer_lent(&self, _: usize, _: usize, _: usize, _: usize) {}
    fn end_offers(&self, _: usize, _: Option<usize>) {}
}
