//! The kernel's annexes in the terms that the services use.

use moc_hal::{Fence, Interrupts};
use moc_kernel::{Annex, Config, Kernel, PeerAnnex, Rank};

use crate::error::Error;
use crate::format::{END, READY, TENDED};

/// This rank's annex.
pub struct Own<'a, C: Config, H: Interrupts + 'static>(pub Annex<'a, C, H>);

/// A peer's.
pub struct Theirs<'a, C: Config, H: Interrupts + 'static>(PeerAnnex<'a, C, H>);

impl<C: Config, H: Interrupts> Clone for Own<'_, C, H> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: Config, H: Interrupts> Copy for Own<'_, C, H> {}

impl<'a, C: Config, H: Interrupts> Own<'a, C, H> {
    #[inline(always)]
    pub fn of(kernel: &'a Kernel<C, H>) -> Self {
        Self(kernel.annex())
    }

    #[inline(always)]
    pub fn hal(self) -> &'a H {
        self.0.kernel().hal()
    }

    pub fn rank(self) -> Rank {
        Rank::new(self.hal().rank() as u8)
    }

    /// Every rank, this one included.
    pub fn peers(self) -> impl Iterator<Item = Rank> + use<C, H> {
        (0..self.hal().ranks() as u8).map(Rank::new)
    }

    #[inline(always)]
    pub fn ring(self, peer: Rank) {
        self.hal().ring(peer.index());
    }

    pub fn ring_all(self) {
        for peer in self.peers() {
            self.ring(peer);
        }
    }

    #[inline]
    pub fn words<const N: usize>(self, at: usize) -> [u32; N] {
        let mut words = [0; N];
        self.0.load(at, &mut words);
        words
    }

    #[inline(always)]
    pub fn word(self, at: usize) -> u32 {
        self.words::<1>(at)[0]
    }

    #[inline]
    pub fn set(self, at: usize, word: u32) {
        self.0.store(at, &[word]);
    }

    /// Stores a word that vouches for the accesses before it.
    #[cfg_attr(for_speed, inline(always))]
    #[cfg_attr(not(for_speed), inline(never))]
    pub fn publish(self, at: usize, word: u32) {
        self.hal().fence(Fence::Release);
        self.set(at, word);
    }

    #[cfg_attr(for_speed, inline(always))]
    #[cfg_attr(not(for_speed), inline(never))]
    pub fn theirs(self, peer: Rank) -> Result<Theirs<'a, C, H>, Error> {
        self.0.of(peer).map(Theirs).map_err(Error::of_link)
    }

    /// Moves the end of the entries on, or sets [`READY`], and has every rank look.
    pub fn extend(self, words: u32, flags: u32) {
        self.hal().masked(|| self.publish(END, (self.word(END) + words) | flags));
        // Of a new subscriber and a publisher, at least one sees what the other wrote.
        self.hal().fence(Fence::Full);
        self.ring_all();
    }

    /// Says that this rank has declared what it offers.
    pub fn announce(self) {
        if self.word(END) & READY == 0 {
            self.extend(0, READY);
        }
    }

    /// Has the kernel see to each link that is not as it was, and says whether there was one.
    pub fn refresh(self) -> bool {
        self.peers().fold(false, |has_changed, peer| has_changed | self.refresh_link(peer))
    }

    /// The same for the next link in turn, so that the cost does not grow with the ranks.
    pub fn tend(self) {
        let next = self.word(TENDED).wrapping_add(1);
        let next = if (next as usize) < self.hal().ranks() { next } else { 0 };
        self.set(TENDED, next);
        self.refresh_link(Rank::new(next as u8));
    }

    #[inline]
    fn refresh_link(self, peer: Rank) -> bool {
        let is_stale = self.theirs(peer).and_then(|theirs| theirs.confirm()).is_err();
        if is_stale {
            // The first finds a restart, and the second relinks.
            let _ = (self.0.kernel().peer_state(peer), self.0.kernel().peer_state(peer));
        }
        is_stale
    }
}

impl<C: Config, H: Interrupts> Theirs<'_, C, H> {
    #[inline(always)]
    pub fn rank(&self) -> Rank {
        self.0.rank()
    }

    #[inline(always)]
    pub fn incarnation(&self) -> u32 {
        self.0.incarnation()
    }

    pub fn len(&self) -> Result<usize, Error> {
        self.0.words().map_err(Error::of_read)
    }

    #[cfg_attr(for_speed, inline(always))]
    #[cfg_attr(not(for_speed), inline(never))]
    pub fn fetch(&self, at: usize, words: &mut [u32]) -> Result<(), Error> {
        self.0.fetch(at, words).map_err(Error::of_read)
    }

    #[cfg_attr(for_speed, inline(always))]
    #[cfg_attr(not(for_speed), inline(never))]
    pub fn word(&self, at: usize) -> Result<u32, Error> {
        let mut word = [0];
        self.0.fetch(at, &mut word).map_err(Error::of_read).map(|()| word[0])
    }

    /// The word `at` in the lane that starts at `lane`, or 0 if that is about another boot of `own`.
    #[cfg_attr(for_speed, inline(always))]
    #[cfg_attr(not(for_speed), inline(never))]
    pub fn lane_word(&self, own: Own<'_, C, H>, lane: u32, at: usize) -> Result<u32, Error> {
        let is_ours = self.word(lane as usize)? == own.0.kernel().incarnation();
        if is_ours { self.word(lane as usize + at) } else { Ok(0) }
    }

    /// Fetches the frame at `at`, and says whether it fits. The length is there in any case.
    #[cfg_attr(for_speed, inline(always))]
    #[cfg_attr(not(for_speed), inline(never))]
    pub fn frame(&self, at: usize, frame: &mut [u32]) -> Result<bool, Error> {
        let Some((len, body)) = frame.split_first_mut() else { return Ok(false) };
        *len = self.word(at)?;
        let Some(body) = body.get_mut(..(*len as usize).div_ceil(4)) else { return Ok(false) };
        self.fetch(at + 1, body).map(|()| true)
    }

    #[cfg_attr(for_speed, inline(always))]
    #[cfg_attr(not(for_speed), inline(never))]
    pub fn confirm(&self) -> Result<(), Error> {
        self.0.confirm().map_err(Error::of_read)
    }

    #[inline(always)]
    pub fn blame(&self) -> Error {
        Error::of_read(self.0.blame())
    }
}
