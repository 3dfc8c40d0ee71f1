//! Each collective against a sequential model.

use moc_hal::{Hal, MAX_RANKS};
use moc_kernel::{Any, Capacity, Communicator, Config, InPlace, Rank, op};

use crate::{NEVER, Outcome, TAG, bytes, each_way, pattern};

/// Every root of a small world, and three of a large one.
fn roots<C: Config, H: Hal>(world: &Communicator<C, H>) -> impl Iterator<Item = Rank> {
    let size = world.size();
    world.ranks().filter(move |root| size <= 9 || [0, 13, size - 1].contains(&root.index()))
}

/// Element `at` of what rank `from` has for rank `to`.
fn value(from: usize, to: usize, at: usize) -> u32 {
    ((from * 37 + to) as u32).wrapping_mul(0x0101_0f31).wrapping_add(at as u32 * 0x0002_0003)
        | 0x1_0000
}

/// Composes maps x ↦ ax + b, each held as two 16-bit halves: associative, but not commutative.
fn compose(first: u32, then: u32) -> u32 {
    let (slope, shift) = ((first >> 16) * (then >> 16), (first & 0xffff) * (then >> 16));
    slope << 16 | shift.wrapping_add(then) & 0xffff
}

fn fill(block: &mut [u32], from: usize, to: usize) {
    block.iter_mut().enumerate().for_each(|(at, place)| *place = value(from, to, at));
}

/// Calls `visit` with each rank and its block.
fn each_block(mut whole: &mut [u32], counts: &[usize], mut visit: impl FnMut(usize, &mut [u32])) {
    for (rank, count) in counts.iter().enumerate() {
        visit(rank, whole.split_off_mut(..*count).expect("the counts fit"));
    }
}

#[track_caller]
fn check(block: &[u32], expected: impl Fn(usize) -> u32) {
    let wrong = block.iter().enumerate().position(|(at, found)| *found != expected(at));
    assert_eq!(wrong, None, "a wrong element among {}", block.len());
}

pub fn barrier<C: Config, H: Hal>(world: &Communicator<C, H>, _: &mut [u32]) -> Outcome {
    // What a rank sends before it enters has arrived once any rank leaves.
    for late in roots(world) {
        if world.rank() == late {
            assert!(world.probe(Any, TAG, crate::soon(world)).is_err());
            world.ranks().try_for_each(|rank| world.send(rank, TAG, &[0u8; 0], NEVER))?;
        }
        world.barrier(NEVER)?;
        if world.try_receive(late, TAG, &mut [0u8; 0])?.is_none() {
            // On a network, a third rank's news of the barrier may overtake it.
            assert!(!H::ORDERS_PEERS, "a rank left early");
            world.receive(late, TAG, &mut [0u8; 0], NEVER)?;
        }
        crate::settle(world)?;
    }
    Ok(())
}

pub fn broadcast<C: Config, H: Hal>(world: &Communicator<C, H>, workspace: &mut [u32]) -> Outcome {
    let buffer = bytes(workspace);
    // From 2 KiB a rank, another algorithm takes over.
    let around =
        [2048 * world.size() - 1, 2048 * world.size() + 77].map(|len| len.min(buffer.len()));
    for root in roots(world) {
        for len in each_way::<C>().into_iter().chain(around) {
            buffer[..len].fill(0);
            if world.rank() == root {
                pattern::fill(&mut buffer[..len], root.index());
            }
            world.broadcast(root, &mut buffer[..len], NEVER)?;
            pattern::check(&buffer[..len], root.index());
        }
    }
    Ok(())
}

pub fn reductions<C: Config, H: Hal>(world: &Communicator<C, H>, workspace: &mut [u32]) -> Outcome {
    let (me, size, step) = (world.rank().index(), world.size(), C::ScratchBytes::N / 8);
    let (inputs, outputs) = workspace.split_at_mut(workspace.len() / 2);
    let up_to = |end: usize, at: usize| (0..end).map(|rank| value(rank, 0, at)).reduce(compose);
    let longest = inputs.len();
    for (len, in_place) in
        [(0, false), (1, true), (3, false), (step, true), (step + 1, false), (3 * step + 5, true)]
    {
        let (input, output) = (&mut inputs[..len.min(longest)], &mut outputs[..len.min(longest)]);
        fill(input, me, 0);
        let input = &*input;
        // Calls the method with the input where `in_place` wants it.
        macro_rules! either {
            ($method:ident $(from $before:expr)? $(, by $after:expr)?) => {{
                output.copy_from_slice(input);
                if in_place {
                    world.$method($($before,)? InPlace, output, $($after,)? compose, NEVER)?;
                } else {
                    world.$method($($before,)? input, output, $($after,)? compose, NEVER)?;
                }
            }};
        }
        let all = |at| up_to(size, at).expect("there is a rank");
        for root in roots(world) {
            either!(reduce from root);
            check(output, |at| if world.rank() == root { all(at) } else { input[at] });
        }
        either!(all_reduce);
        check(output, all);
        either!(scan);
        check(output, |at| up_to(me + 1, at).expect("there is a rank"));
        either!(exclusive_scan);
        check(output, |at| up_to(me, at).unwrap_or(input[at]));
        let start = |rank: usize| input.len() * rank * rank / (size * size);
        let counts: [usize; MAX_RANKS] = core::array::from_fn(|rank| start(rank + 1) - start(rank));
        either!(reduce_scatter, by & counts[..size]);
        check(&output[..counts[me]], |at| all(start(me) + at));
    }
    let mut built_in = [0i32];
    let mut reduce = |op: fn(i32, i32) -> i32| {
        let expected = (0..size).map(|rank| 3 * rank as i32 - 4).reduce(op);
        world.all_reduce(&[3 * me as i32 - 4], &mut built_in, op, NEVER)?;
        assert_eq!(Some(built_in[0]), expected);
        Ok(())
    };
    [op::sum, op::product, op::min, op::max, op::and, op::or, op::xor]
        .into_iter()
        .try_for_each(&mut reduce)
}

pub fn float_bits<C: Config, H: Hal>(world: &Communicator<C, H>, workspace: &mut [u32]) -> Outcome {
    let (ours, theirs) = workspace.split_at_mut(workspace.len() / 2);
    for len in [5, (C::ScratchBytes::N / 2).min(ours.len())] {
        let (ours, theirs) = (&mut ours[..len], &mut theirs[..len]);
        // Magnitudes far apart, so that the order of the additions shows in the rounding.
        let term = |rank: usize, at: usize| (1 << ((rank * 7 + at) % 23)) as f32 / 3.0;
        let sums: &mut [f32] = bytemuck::cast_slice_mut(ours);
        sums.iter_mut().enumerate().for_each(|(at, sum)| *sum = term(world.rank().index(), at));
        world.all_reduce(InPlace, sums, op::sum, NEVER)?;
        let exact: f32 = (0..world.size()).map(|rank| term(rank, 0)).sum();
        assert!((0.9999..1.0001).contains(&(sums[0] / exact)));
        theirs.copy_from_slice(ours);
        world.broadcast(Rank::new(0), theirs, NEVER)?;
        assert_eq!(ours, theirs);
    }
    Ok(())
}

/// Block lengths in words: small enough for the logarithmic ways, and too large for them.
fn block_lens(room: usize, size: usize) -> [usize; 4] {
    [0, 1, 3, 300.min(room / size - 3)]
}

/// Equal counts, or ones that vary with the pair and take in empty blocks.
fn counts(len: usize, varying: bool, other: usize) -> [usize; MAX_RANKS] {
    core::array::from_fn(|rank| if varying { (rank + other) % 3 * (len + 1) / 2 } else { len })
}

pub fn rooted_blocks<C: Config, H: Hal>(
    world: &Communicator<C, H>,
    workspace: &mut [u32],
) -> Outcome {
    let (me, size) = (world.rank().index(), world.size());
    let (own, all) = workspace.split_at_mut(400);
    for (root, len) in roots(world).flat_map(|root| block_lens(3600, size).map(|len| (root, len))) {
        for varying in [false, true] {
            let (counts, is_root) = (&counts(len, varying, 1)[..size], world.rank() == root);
            let in_place = is_root && (root.index() + len) % 2 == 1;
            let (own, all) =
                (&mut own[..counts[me]], &mut all[..if is_root { counts.iter().sum() } else { 0 }]);
            fill(own, me, len);
            all.fill(0);
            if in_place {
                each_block(all, counts, |rank, block| {
                    fill(block, if rank == me { me } else { 99 }, len)
                });
            }
            match (varying, in_place) {
                (false, false) => world.gather(root, &*own, all, NEVER)?,
                (false, true) => world.gather(root, InPlace, all, NEVER)?,
                (true, false) => world.gather_varying(root, &*own, all, counts, NEVER)?,
                (true, true) => world.gather_varying(root, InPlace, all, counts, NEVER)?,
            }
            if is_root {
                each_block(all, counts, |rank, block| check(block, |at| value(rank, len, at)));
            }
            own.fill(0);
            let own = if in_place { &mut [] } else { own };
            match varying {
                false => world.scatter(root, all, own, NEVER)?,
                true => world.scatter_varying(root, all, counts, own, NEVER)?,
            }
            check(own, |at| value(me, len, at));
        }
    }
    Ok(())
}

pub fn shared_blocks<C: Config, H: Hal>(
    world: &Communicator<C, H>,
    workspace: &mut [u32],
) -> Outcome {
    let (me, size) = (world.rank().index(), world.size());
    let (inputs, outputs) = workspace.split_at_mut(workspace.len() / 2);
    for len in block_lens(inputs.len(), size) {
        for (varying, in_place) in [(false, false), (false, true), (true, false), (true, true)] {
            let common = &counts(len, varying, 0)[..size];
            let (input, output) = (&mut inputs[..common[me]], &mut outputs[..common.iter().sum()]);
            fill(input, me, len);
            each_block(output, common, |rank, block| {
                fill(block, if in_place && rank == me { me } else { 99 }, len)
            });
            match (varying, in_place) {
                (false, false) => world.all_gather(&*input, output, NEVER)?,
                (false, true) => world.all_gather(InPlace, output, NEVER)?,
                (true, false) => world.all_gather_varying(&*input, output, common, NEVER)?,
                (true, true) => world.all_gather_varying(InPlace, output, common, NEVER)?,
            }
            each_block(output, common, |rank, block| check(block, |at| value(rank, len, at)));

            let paired = &counts(len, varying, me)[..size];
            let (input, output) =
                (&mut inputs[..paired.iter().sum()], &mut outputs[..paired.iter().sum()]);
            each_block(input, paired, |rank, block| fill(block, me, rank));
            each_block(output, paired, |rank, block| {
                fill(block, if in_place { me } else { 99 }, rank)
            });
            match (varying, in_place) {
                (false, false) => world.all_to_all(&*input, output, NEVER)?,
                (false, true) => world.all_to_all(InPlace, output, NEVER)?,
                (true, false) => {
                    world.all_to_all_varying(&*input, paired, output, paired, NEVER)?
                }
                (true, true) => world.all_to_all_varying(InPlace, &[], output, paired, NEVER)?,
            }
            each_block(output, paired, |rank, block| check(block, |at| value(rank, me, at)));
        }
    }
    Ok(())
}
