//! Long reductions, in which a leaf's vector is one message that its sibling reads in parts.

use std::pin::{Pin, pin};
use std::task::Poll;

use moc_kernel::{Config, Error, InPlace, Rank, Small, Standard};

use crate::rig::{FIRST, NEVER, Rig, SECOND, World, message, poll_once, settle, worlds};

/// The last step is a short one.
const LEN: usize = 5004;

type Element = [u8; 4];

/// Neither the order nor the grouping of its operands can change unseen.
fn mix(left: Element, right: Element) -> Element {
    let [left, right] = [left, right].map(u32::from_le_bytes);
    (left.rotate_left(5).wrapping_mul(3) ^ right).to_le_bytes()
}

/// A rank's vector, which starts `skew` bytes after an aligned address.
fn vector(rank: usize, skew: usize) -> &'static mut [Element] {
    let words = vec![0u32; LEN / 4 + 1].leak();
    let bytes = &mut bytemuck::cast_slice_mut::<_, u8>(words)[skew..][..LEN];
    bytes.copy_from_slice(&message(rank, LEN));
    bytemuck::cast_slice_mut(bytes)
}

/// Element `at` of the result of `width` ranks from `first` on, as far as there are such.
fn tree(inputs: &[&[Element]], first: usize, width: usize, at: usize) -> Element {
    let half = |first| tree(inputs, first, width / 2, at);
    match width {
        1 => inputs[first][at],
        _ if first + width / 2 >= inputs.len() => half(first),
        _ => mix(half(first), half(first + width / 2)),
    }
}

pub type Call<'a> = Pin<Box<dyn Future<Output = Result<(), Error>> + 'a>>;

/// Polls the calls in turn until each has ended.
pub fn finish<const N: usize>(mut calls: [Call<'_>; N]) -> [Result<(), Error>; N] {
    let mut results = [None; N];
    for _ in 0..10_000 {
        for (call, result) in calls.iter_mut().zip(&mut results) {
            if let (None, Some(Poll::Ready(end))) =
                (*result, result.is_none().then(|| poll_once(call.as_mut())))
            {
                *result = Some(end);
            }
        }
    }
    results.map(|result| result.expect("a call never ends"))
}

fn reduces<C: Config, const N: usize>(worlds: [&'static World<C>; N]) {
    let inputs: [&[Element]; N] = std::array::from_fn(|rank| &*vector(rank, 0));
    let expected: Vec<_> =
        (0..LEN / 4).map(|at| tree(&inputs, 0, N.next_power_of_two(), at)).collect();
    for root in 0..N {
        for (in_place, skew) in [(false, 0), (true, 0), (false, 1), (true, 2)] {
            let mut outputs: [_; N] =
                std::array::from_fn(|rank| vector(if in_place { rank } else { 9 }, skew));
            let results = finish(outputs.each_mut().map({
                let (mut worlds, root) = (worlds.into_iter().enumerate(), Rank::new(root as u8));
                move |output| -> Call<'_> {
                    let (rank, world) = worlds.next().unwrap();
                    match in_place {
                        true => Box::pin(world.reduce_async(root, InPlace, output, mix)),
                        false => {
                            Box::pin(world.reduce_async(root, &*vector(rank, skew), output, mix))
                        }
                    }
                }
            }));
            assert_eq!(results, [Ok(()); N]);
            assert!(outputs[root] == expected, "root {root} of {N}, {in_place}, skew {skew}");
        }
    }
}

#[test]
fn a_long_reduction_keeps_its_order_and_grouping_at_any_root_and_alignment() {
    reduces(worlds::<Standard<2>, 2>());
    reduces(worlds::<Standard<5>, 5>());
    reduces(worlds::<Small<3>, 3>());
}

#[test]
fn a_leaf_with_another_length_is_refused() {
    for len in [1, LEN / 4 - 1] {
        let [near, far] = worlds::<Standard<2>, 2>();
        let results = finish([
            Box::pin(near.reduce_async(FIRST, InPlace, vector(0, 0), mix)),
            Box::pin(far.reduce_async(FIRST, InPlace, &mut vector(1, 0)[..len], mix)),
        ]);
        assert_eq!(results, [Err(Error::Counts), Ok(())]);
    }
}

#[test]
fn a_leaf_that_gives_up_half_way_fails_its_sibling() {
    let [near, far] = worlds::<Standard<2>, 2>();
    let mut root = pin!(near.reduce_async(FIRST, InPlace, vector(0, 0), mix));
    let mut leaf = Box::pin(far.reduce_async(FIRST, InPlace, vector(1, 0), mix));
    for _ in 0..2 {
        assert!(poll_once(leaf.as_mut()).is_pending() && poll_once(root.as_mut()).is_pending());
    }
    drop(leaf);
    assert_eq!(finish([Box::pin(root)]), [Err(Error::NeedsRecovery)]);
}

#[test]
fn a_leaf_that_restarts_half_way_fails_its_sibling() {
    let rig = Rig::new::<Standard<2>>(2);
    let [near, far] = rig.start_all::<Standard<2>, 2>();
    let mut root = pin!(near.reduce_async(FIRST, InPlace, vector(0, 0), mix));
    let mut leaf = Box::pin(far.reduce_async(FIRST, InPlace, vector(1, 0), mix));
    for _ in 0..2 {
        assert!(poll_once(leaf.as_mut()).is_pending() && poll_once(root.as_mut()).is_pending());
    }
    std::mem::forget(leaf);
    settle(&[near, rig.start::<Standard<2>>(1).unwrap()]);
    assert_eq!(finish([Box::pin(root)]), [Err(Error::PeerRestarted { peer: SECOND })]);
    assert_eq!(near.barrier(NEVER), Err(Error::NeedsRecovery));
}
