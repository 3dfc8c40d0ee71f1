//! A rank's services as a whole.

use moc_hal::{Deadline, Interrupts};
use moc_kernel::{Capacity, Communicator, Config, Kernel, Rank};

use crate::code::{Code, Outcome};
use crate::directory::{self, Named};
use crate::error::Error;
use crate::format::{ENTRIES, Flags, LONGEST_MESSAGE, Lengths, Role, Shape, binding_and_size};
use crate::wait::{block, until};
use crate::words::At;

/// One rank's services. It and most handles are cheap copies, since all state lies in the kernel's
/// annex. Like the kernel they stay with one executor, and a handler gets a [`Masked`](crate::Masked) one.
///
/// Declare all that the rank offers before the node's first send, call or wait. From then on a peer
/// that asks for another name gets [`Error::Unknown`], until that is declared too.
///
/// Once the rank has declared anything, a tagged send, receive or wait ends its declarations too. A
/// rank with no annex offers nothing. To declare the same thing again gives the same end. The build
/// fails for a type or an endpoint that could not fit an empty annex.
///
/// A name is found on any rank, this one included. If several offer it, an end takes the lowest
/// that is up. It moves to another only when nothing is under way, so calls that always overlap
/// stay with their server.
///
/// Tasks that wait for one end go in the order of their first polls. That queue holds 127 tasks, and
/// further ones have no turn until it is shorter. At least one in 32 of an end's futures lets other
/// tasks run first.
pub struct Node<C: Config, H: Interrupts + 'static> {
    pub(crate) kernel: &'static Kernel<C, H>,
    peer: Option<Rank>,
}

impl<C: Config, H: Interrupts> Clone for Node<C, H> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: Config, H: Interrupts> Copy for Node<C, H> {}

/// Something that [`Node::select`] can wait for.
pub trait Ready {
    /// Whether there is something to take now. An error is not something to take.
    fn is_ready(&self) -> bool;
}

impl<C: Config, H: Interrupts> Node<C, H> {
    /// The node of the kernel that `world` belongs to. The build fails if its configuration has no
    /// `ANNEX`; [`Services`](crate::Services) is a preset that has one.
    pub fn new(world: &Communicator<C, H>) -> Self {
        const { assert!(C::ANNEX >= ENTRIES, "moc-services needs the setting ANNEX") };
        Self::over(world)
    }

    /// [`new`](Self::new) for the C library, which finds out from [`Error::NoRoom`].
    pub fn over(world: &Communicator<C, H>) -> Self {
        world.kernel().annex().answer_at_each_ring();
        Self { kernel: world.kernel(), peer: None }
    }

    /// The same node, for declaring ends whose other end is on `peer` alone. A name may be declared
    /// so once for each rank, but then not without one.
    #[must_use]
    pub fn with_peer(self, peer: Rank) -> Self {
        Self { peer: Some(peer), ..self }
    }

    #[inline(always)]
    pub(crate) fn declare(
        self,
        named: Named<'_>,
        (role, flags, depth): (Role, Flags, usize),
        longest_reply: usize,
    ) -> Result<At, Code> {
        let (shape, lengths) =
            (self.shape(role, flags, depth)?, Lengths::new(named.longest, longest_reply));
        directory::declare(self.kernel.annex(), named.name, named.fingerprint, shape, lengths)
    }

    /// The shape of an end that this node declares.
    pub(crate) fn shape(self, role: Role, flags: Flags, depth: usize) -> Result<Shape, Code> {
        let only = match self.peer {
            None => 0,
            Some(peer) if peer.index() < self.kernel.hal().ranks() => peer.index() as u8 + 1,
            Some(peer) => return Err(Code::of(Error::NoSuchRank { peer })),
        };
        Ok(Shape::new(role, flags, depth).with_rank(only))
    }

    /// Fails the build, from a `const` block, unless such an end would fit an empty annex among two ranks.
    pub(crate) const fn assert_fits(
        role: Role,
        depth: usize,
        longest: usize,
        longest_reply: usize,
    ) {
        assert!(
            longest <= LONGEST_MESSAGE && longest_reply <= LONGEST_MESSAGE,
            "a message has at most 1,024 bytes: declare a long channel or a long endpoint for this type"
        );
        let (shape, ranks) = (Shape::new(role, Flags::empty(), depth), C::Ranks::N);
        let lengths = Lengths::new(longest, longest_reply);
        let (_, size) = binding_and_size(shape, lengths, if ranks < 2 { ranks } else { 2 });
        assert!(size != 0, "an endpoint has 1 to 8 calls");
        assert!(
            ENTRIES + size <= C::ANNEX,
            "this end can never fit the annex: raise the setting ANNEX"
        );
    }

    /// The bytes of the annex that no declaration has taken yet.
    pub fn free_bytes(self) -> usize {
        directory::free_bytes(self.kernel.annex())
    }

    /// Says that this rank has declared what it offers. Any send, call or wait of the node does that too.
    pub fn announce(self) {
        self.kernel.annex().announce();
    }

    /// Waits until one of `choices` is ready, and gives the index of the first that is. So their
    /// order is their priority. The next call that takes from it does not wait: if what was there
    /// has been lost or withdrawn meanwhile, that gives [`Error::Gone`].
    ///
    /// A choice is any end that receives, or a watch. A subscriber whose publisher is unknown, has
    /// another type or is cut off is not ready, and its `latest` gives the reason. If another task
    /// or a handler takes from the chosen end first, the next call may wait after all.
    pub fn select(self, choices: &[&dyn Ready], deadline: Deadline) -> Result<usize, Error> {
        let mut index = 0;
        block(self.kernel, &deadline, || find_ready(choices, &mut index))?;
        Ok(index)
    }

    /// [`select`](Self::select) as a future. It lets the other tasks run first.
    pub async fn select_async(self, choices: &[&dyn Ready]) -> usize {
        embassy_futures::yield_now().await;
        let mut index = 0;
        let _ = until(self.kernel, || find_ready(choices, &mut index)).await;
        index
    }
}

fn find_ready(choices: &[&dyn Ready], index: &mut usize) -> Outcome {
    *index = choices.iter().position(|choice| choice.is_ready()).ok_or(Code::EMPTY)?;
    Ok(())
}
