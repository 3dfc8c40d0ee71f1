//! A rank's services as a whole.

use moc_hal::{Deadline, Interrupts};
use moc_kernel::{Communicator, Config, Kernel};

use crate::error::Error;
use crate::format::{END, ENTRIES, FORMAT, MAGIC, READY};
use crate::port::Own;
use crate::wait::{block, until};

/// One rank's services. It and most handles are cheap copies, since all state lies in the kernel's
/// annex. Like the kernel they stay with one executor, and a handler gets a [`Masked`](crate::Masked) one.
///
/// Declare all that the rank offers before the first send or wait. From then on a peer that asks
/// for another name gets [`Error::Unknown`], until that is declared too.
pub struct Node<C: Config, H: Interrupts + 'static> {
    pub(crate) kernel: &'static Kernel<C, H>,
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
        const { assert!(C::ANNEX >= 4 * ENTRIES, "moc-services needs the setting ANNEX") };
        Self::over(world)
    }

    /// [`new`](Self::new) for the C library, which finds out from [`Error::NoRoom`].
    #[doc(hidden)]
    pub fn over(world: &Communicator<C, H>) -> Self {
        let node = Self { kernel: world.kernel() };
        if node.own().word(FORMAT) == 0 {
            node.own().set(FORMAT, MAGIC);
            node.own().publish(END, ENTRIES as u32);
        }
        node
    }

    pub(crate) fn own(self) -> Own<'static, C, H> {
        Own::of(self.kernel)
    }

    /// The bytes of the annex that no declaration has taken yet.
    pub fn free_bytes(self) -> usize {
        C::ANNEX.saturating_sub(4 * (self.own().word(END) & !READY) as usize)
    }

    /// Says that this rank has declared what it offers. Any send or wait does that too.
    pub fn announce(self) {
        self.own().announce();
    }

    /// Waits until one of `choices` is ready, and gives the index of the first that is. So their
    /// order is their priority.
    pub fn select(self, choices: &[&dyn Ready], deadline: Deadline) -> Result<usize, Error> {
        block(self.kernel, deadline, || first_ready(choices))
    }

    /// [`select`](Self::select) as a future.
    pub async fn select_async(self, choices: &[&dyn Ready]) -> usize {
        until(self.kernel, || first_ready(choices)).await.unwrap_or(0)
    }
}

fn first_ready(choices: &[&dyn Ready]) -> Result<usize, Error> {
    choices.iter().position(|choice| choice.is_ready()).ok_or(Error::Empty)
}
