//! Two of MOC's kernels on one hart, and the ways to move a message between them.

use core::marker::PhantomData;
use core::mem::MaybeUninit;

use moc_hal::Hal;
use moc_kernel::{Communicator, Config, Deadline, Kernel, Rank, Scope, Tag};

use crate::{Buffers, Cost, Ends, Interleaved, clear_doorbell, together};

pub const TAG: Tag = Tag::new(1);
pub const NEVER: Deadline = Deadline::NEVER;

/// Starts a kernel.
///
/// # Safety
///
/// Nothing else uses `storage`.
pub unsafe fn start<C: Config, H: Hal>(
    storage: *mut MaybeUninit<Kernel<C, H>>,
    hal: H,
) -> Communicator<C, H> {
    // SAFETY: the caller keeps `storage` for this kernel alone.
    Kernel::start(unsafe { &mut *storage }, hal).expect("the windows fit")
}

pub struct Pair<'a, C: Config, H: Hal + 'static, K = Plain> {
    calls: PhantomData<K>,
    pub sender: &'a Communicator<C, H>,
    pub receiver: &'a Communicator<C, H>,
    pub to: Rank,
    pub from: Rank,
}

impl<'a, C: Config, H: Hal, K: Calls> Pair<'a, C, H, K> {
    #[inline(always)]
    fn raw_ends(&self) -> [(*mut Communicator<C, H>, u8); 2] {
        [(self.sender, self.to), (self.receiver, self.from)]
            .map(|(end, peer)| (core::ptr::from_ref(end).cast_mut(), peer.index() as u8))
    }

    /// Lets the two finish their handshake.
    pub fn new(sender: &'a Communicator<C, H>, receiver: &'a Communicator<C, H>) -> Self {
        while sender.kernel().progress() | receiver.kernel().progress() {}
        Self { calls: PhantomData, sender, receiver, to: receiver.rank(), from: sender.rank() }
    }
}

/// A message that waits for its receiver: non-blocking send, receive, wait. The scope is open
/// already, as it is for a program that has several requests in one.
pub struct Waiting<'a, 'env, C: Config, H: Hal + 'static> {
    pair: &'a Pair<'env, C, H>,
    scope: &'a Scope<'env, C, H>,
}

impl<'env, C: Config, H: Hal> Pair<'env, C, H> {
    /// The cost of such messages with the buffers at `offsets`.
    pub fn waiting(&self, buffers: &mut Buffers, len: usize, offsets: (usize, usize)) -> Cost {
        let cost = self.sender.scope(NEVER, |scope| {
            let mut waiting = Waiting { pair: self, scope };
            Ok(buffers.measure_with(
                &mut waiting,
                together::<_, Waiting<'_, '_, C, H>>,
                len,
                offsets,
                &mut |_| {},
            ))
        });
        cost.expect("no request is left")
    }
}

impl<C: Config, H: Hal> Interleaved<Self> for Waiting<'_, '_, C, H> {
    #[inline(always)]
    fn transfer(Self { pair, scope }: &mut Self, data: &[u8], into: &mut [u8]) -> usize {
        // SAFETY: the request ends below, so the bytes need not live as long as the scope.
        let Ok(send) = scope.send(pair.to, TAG, unsafe { &*core::ptr::from_ref(data) }) else {
            return 0;
        };
        let [_, (end, from)] = pair.raw_ends();
        // SAFETY: that is the pair's receiving end.
        let len =
            unsafe { crate::receive::<Pair<'_, C, H>>(end, from, into.as_mut_ptr(), into.len()) };
        send.wait(NEVER).map_or(0, |_| len)
    }
}

/// A communicator, and the rank at the other end.
pub type End<'a, C, H> = (&'a Communicator<C, H>, Rank);

/// The calls that move a message. An error shows as a message that did not arrive.
pub trait Calls {
    #[inline(always)]
    fn send<C: Config, H: Hal>((world, to): End<'_, C, H>, data: &[u8]) {
        let _ = world.send(to, TAG, data, NEVER);
    }

    #[inline(always)]
    fn receive<C: Config, H: Hal>((world, from): End<'_, C, H>, into: &mut [u8]) -> usize {
        clear_doorbell();
        world.receive(from, TAG, into, NEVER).map_or(0, |status| status.len)
    }
}

/// A standard send, and a receive that names its source.
pub struct Plain;

impl Calls for Plain {}

impl<C: Config, H: Hal, K: Calls> Ends for Pair<'_, C, H, K> {
    type End = Communicator<C, H>;

    fn ends(&mut self) -> [(*mut Self::End, u8); 2] {
        self.raw_ends()
    }

    #[inline(always)]
    unsafe fn send(world: *mut Self::End, to: u8, data: &[u8]) {
        // SAFETY: the caller got `world` from `ends`, so it is one of this pair's.
        K::send((unsafe { &*world }, Rank::new(to)), data);
    }

    #[inline(always)]
    unsafe fn receive(world: *mut Self::End, from: u8, into: &mut [u8]) -> usize {
        // SAFETY: the caller got `world` from `ends`, so it is one of this pair's.
        K::receive((unsafe { &*world }, Rank::new(from)), into)
    }
}
