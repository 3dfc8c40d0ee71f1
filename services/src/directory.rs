//! The list of entries in an annex: adding to this rank's, and finding a name in a peer's.

use bytemuck::{Zeroable, bytes_of, bytes_of_mut, cast, cast_slice_mut};
use moc_hal::Interrupts;
use moc_kernel::{Config, Rank};

use crate::error::Error;
use crate::format::{
    END, ENTRIES, FORMAT, Flags, HEADER_WORDS, Header, LANES, LONGEST_MESSAGE, MISMATCHED,
    NO_ANNEX, READY, Role, Shape, TIE_WORDS, Tie, is_spoken,
};
use crate::port::{Own, Theirs};

/// The first word of an entry's state: one more than the rank that it last used, or 0.
const LAST: usize = HEADER_WORDS;

/// A name and its types, on which the two ends of a service have to agree.
#[derive(Clone, Copy)]
pub struct Named<'a> {
    /// At most 24 bytes.
    pub name: &'a [u8],
    /// A hash of the types, or 0 for plain bytes.
    pub fingerprint: u32,
    /// The bytes of the longest message or request.
    pub longest: usize,
}

/// The room that a role takes, in words.
pub struct Room {
    pub role: Role,
    pub flags: Flags,
    pub depth: usize,
    pub slot: usize,
    /// After each lane's tie.
    pub lane: usize,
    pub body: usize,
}

/// An entry of this rank's.
#[derive(Clone, Copy)]
pub struct Entry {
    at: u32,
    lane: u32,
    pub body: u32,
    pub shape: Shape,
}

/// The other end of a service, as one boot of a peer has it.
pub struct End<'a, C: Config, H: Interrupts + 'static> {
    pub theirs: Theirs<'a, C, H>,
    /// Where this rank's entry has its lane for that peer.
    pub our_lane: usize,
    /// Where the peer's has its lane for this rank, and its body.
    pub lane: u32,
    pub body: u32,
    pub shape: Shape,
}

fn words_of<T: bytemuck::Pod>(value: &mut T) -> &mut [u32] {
    cast_slice_mut(core::slice::from_mut(value))
}

impl Entry {
    /// Adds an entry, or gives the same one if it is there.
    pub fn declare<C: Config, H: Interrupts>(
        own: Own<'_, C, H>,
        named: Named<'_>,
        room: Room,
    ) -> Result<Self, Error> {
        let mut new = Header::zeroed();
        let name = bytes_of_mut(&mut new.name).get_mut(..named.name.len());
        name.filter(|name| !name.is_empty()).ok_or(Error::BadName)?.copy_from_slice(named.name);
        if named.longest > LONGEST_MESSAGE {
            return Err(Error::TooLong);
        }
        let (depth, slot, longest) = (room.depth as u16, room.slot as u16, named.longest as u16);
        new.shape = Shape { role: room.role as u8, flags: room.flags, depth, slot, longest };
        (new.lane, new.fingerprint) = ((TIE_WORDS + room.lane) as u32, named.fingerprint);
        let body = LANES as u32 + own.hal().ranks() as u32 * new.lane;
        new.size = body + room.body as u32;

        let end = own.word(END) & !READY;
        let mut load = |at, words: &mut [u32]| {
            own.0.load(at, words);
            Ok(())
        };
        let at = match search(&mut load, end, &new, new.shape.role).map_err(|_| Error::NoRoom)? {
            Some((at, known)) if bytes_of(&known) == bytes_of(&new) => at,
            Some(_) => return Err(Error::Redeclared),
            None if (end + new.size) as usize > C::ANNEX / 4 => return Err(Error::NoRoom),
            None => {
                own.0.store(end as usize, words_of(&mut new));
                own.extend(new.size, 0);
                end
            }
        };
        Ok(Self { at, lane: new.lane, body: at + body, shape: new.shape })
    }

    /// Where word `index`, 0 or 1, of the role's own state is.
    #[inline(always)]
    pub fn state(&self, index: usize) -> usize {
        self.at as usize + LAST + 1 + index
    }

    /// Where the lane for `peer` starts.
    #[inline(always)]
    pub fn lane(&self, peer: Rank) -> usize {
        self.at as usize + LANES + peer.index() * self.lane as usize
    }

    /// The rank that it last used.
    #[inline]
    pub fn last<C: Config, H: Interrupts>(&self, own: Own<'_, C, H>) -> Option<Rank> {
        own.word(self.at as usize + LAST).checked_sub(1).map(|rank| Rank::new(rank as u8))
    }

    #[inline]
    pub fn set_last<C: Config, H: Interrupts>(&self, own: Own<'_, C, H>, peer: Rank) {
        own.set(self.at as usize + LAST, peer.index() as u32 + 1);
    }

    /// Every rank, from the one after the last that it used.
    #[inline]
    pub fn in_turn<C: Config, H: Interrupts>(
        &self,
        own: Own<'_, C, H>,
    ) -> impl Iterator<Item = Rank> + use<C, H> {
        let (ranks, first) = (own.hal().ranks(), own.word(self.at as usize + LAST) as usize);
        (first..first + ranks)
            .map(move |turn| Rank::new(turn.checked_sub(ranks).unwrap_or(turn) as u8))
    }

    /// The other end, as `peer` has it in its present boot.
    #[cfg_attr(for_speed, inline(always))]
    #[cfg_attr(not(for_speed), inline(never))]
    pub fn end<'a, C: Config, H: Interrupts>(
        &self,
        own: Own<'a, C, H>,
        peer: Rank,
    ) -> Result<End<'a, C, H>, Error> {
        let (theirs, our_lane) = (own.theirs(peer)?, self.lane(peer));
        let [incarnation, searched, lane] = own.words(our_lane);
        if incarnation != theirs.incarnation() {
            self.find(own, peer)?;
        } else if lane == 0 {
            if matches!(searched, NO_ANNEX | MISMATCHED) || theirs.word(END)? == searched {
                return Err(lack(peer, searched));
            }
            self.find(own, peer)?;
        }
        let [lane, body, shape @ ..] = own.words::<4>(our_lane + 2);
        Ok(End { theirs, our_lane, lane, body, shape: cast(shape) })
    }

    /// Searches the entries of `peer`, and notes what it finds in the lane's tie.
    #[cold]
    #[inline(never)]
    fn find<C: Config, H: Interrupts>(&self, own: Own<'_, C, H>, peer: Rank) -> Result<(), Error> {
        let (theirs, lane, mut tie) = (own.theirs(peer)?, self.lane(peer), Tie::zeroed());
        own.announce();
        self.look_up(own, &theirs, &mut tie)?;
        theirs.confirm()?;
        if own.word(lane) != theirs.incarnation() {
            // The new boot reads none of this until it sees its own incarnation.
            (TIE_WORDS..self.lane as usize).for_each(|at| own.set(lane + at, 0));
        }
        own.0.store(lane + 1, &words_of(&mut tie)[1..]);
        own.publish(lane, theirs.incarnation());
        if tie.lane != 0 { Ok(()) } else { Err(lack(peer, tie.searched)) }
    }

    fn look_up<C: Config, H: Interrupts>(
        &self,
        own: Own<'_, C, H>,
        theirs: &Theirs<'_, C, H>,
        tie: &mut Tie,
    ) -> Result<(), Error> {
        let room = theirs.len()?;
        if room < ENTRIES {
            tie.searched = NO_ANNEX;
            return Ok(());
        }
        tie.searched = theirs.word(END)?;
        let end = tie.searched & !READY;
        if tie.searched == 0 {
            return Ok(());
        }
        if !is_spoken(theirs.word(FORMAT)?) {
            tie.searched = MISMATCHED;
            return Ok(());
        }
        // An annex is at most 16 MiB, so no offset in an entry can wrap.
        if !(ENTRIES..=room.min(1 << 22)).contains(&(end as usize)) {
            return Err(theirs.blame());
        }
        let ours: Header = cast(own.words::<HEADER_WORDS>(self.at as usize));
        let found =
            search(&mut |at, words| theirs.fetch(at, words), end, &ours, ours.shape.role ^ 1);
        let Some((at, found)) = found.map_err(|error| error.unwrap_or_else(|| theirs.blame()))?
        else {
            return Ok(());
        };
        if ours.fingerprint != found.fingerprint && ours.fingerprint != 0 && found.fingerprint != 0
        {
            tie.searched = MISMATCHED;
            return Ok(());
        }
        if found.lane > found.size || found.shape.depth == 0 {
            return Err(theirs.blame());
        }
        let lane = |rank: usize| at + LANES as u32 + rank as u32 * found.lane;
        (tie.lane, tie.body, tie.shape) =
            (lane(own.hal().rank()), lane(own.hal().ranks()), found.shape);
        Ok(())
    }

    /// The end that this one sends to or reads. It stays the same for as long as it is there.
    /// `before_search` is called before a lane may be cleared.
    #[cfg_attr(for_speed, inline(always))]
    #[cfg_attr(not(for_speed), inline(never))]
    pub fn provider<'a, C: Config, H: Interrupts>(
        &self,
        own: Own<'a, C, H>,
        before_search: fn(Own<'_, C, H>, &Self),
    ) -> Result<End<'a, C, H>, Error> {
        let tied = |peer| {
            let (theirs, our_lane) = (own.theirs(peer).ok()?, self.lane(peer));
            let tie: Tie = cast(own.words::<TIE_WORDS>(our_lane));
            let Tie { lane, body, shape, .. } = tie;
            (tie.incarnation == theirs.incarnation() && lane != 0).then_some(End {
                theirs,
                our_lane,
                lane,
                body,
                shape,
            })
        };
        let mut before_search = Some(before_search);
        loop {
            if let Some(end) = self.last(own).and_then(tied) {
                return Ok(end);
            }
            before_search.take().ok_or(Error::Absent)?(own, self);
            self.find_provider(own)?;
        }
    }

    #[cold]
    #[inline(never)]
    fn find_provider<C: Config, H: Interrupts>(&self, own: Own<'_, C, H>) -> Result<(), Error> {
        let (last, mut best) = (self.last(own), (0, Error::Unknown));
        for peer in own.peers() {
            let Err(error) = self.end(own, peer) else {
                self.set_last(own, peer);
                return Ok(());
            };
            // Which reason says the most about the name. Its last provider may be on the way back.
            let weight = match error {
                Error::Unknown => 0,
                Error::Busy => 5,
                _ if Some(peer) == last => 4,
                Error::Mismatch { .. } => 3,
                Error::Absent => 2,
                _ => 1,
            };
            best = if weight > best.0 { (weight, error) } else { best };
        }
        Err(best.1)
    }
}

/// Why a tie has no entry.
#[inline]
fn lack(peer: Rank, searched: u32) -> Error {
    match searched {
        MISMATCHED => Error::Mismatch { peer },
        NO_ANNEX | READY.. => Error::Unknown,
        _ => Error::Absent,
    }
}

type Fetch<'a> = dyn FnMut(usize, &mut [u32]) -> Result<(), Error> + 'a;

/// The entry before `end` that has this role, and the name of `wanted`. It fails with no reason if
/// the entries are impossible.
fn search(
    fetch: &mut Fetch<'_>,
    end: u32,
    wanted: &Header,
    role: u8,
) -> Result<Option<(u32, Header)>, Option<Error>> {
    let (mut at, mut header) = (ENTRIES as u32, Header::zeroed());
    while at < end {
        // Most entries are passed over, so their names are fetched only where the role fits.
        let (start, name) = words_of(&mut header).split_at_mut(HEADER_WORDS - wanted.name.len());
        fetch(at as usize, start)?;
        if start[2] as u8 == role {
            fetch(at as usize + start.len(), name)?;
        }
        if !(LANES as u32..=end - at).contains(&header.size) {
            return Err(None);
        }
        if header.shape.role == role && header.name.iter().eq(&wanted.name) {
            return Ok(Some((at, header)));
        }
        at += header.size;
    }
    Ok(None)
}
