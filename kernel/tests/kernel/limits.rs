//! What fits, and what is said when something does not.

use std::ptr;

use moc_kernel::list::Gather;
use moc_kernel::{
    Any, Config, Error, Fault, PeerState, Rank, Small, Standard, StartError, Table, shared_bytes,
    window_bytes,
};

use crate::rig::{FIRST, NEVER, NOW, OTHER, Rig, SECOND, TAG, World, message, settle, worlds};

fn refusal<C: Config>(rig: &Rig, rank: u8) -> (StartError, String) {
    // SAFETY: no kernel runs.
    let contents = || unsafe { &*rig.shared }.to_vec();
    let before = contents();
    let error = rig.start::<C>(rank).err().expect("the kernel started");
    assert!(contents() == before, "a refused start wrote to shared memory");
    (error, error.to_string())
}

#[test]
fn a_start_with_too_many_ranks_is_refused_with_the_numbers() {
    let (error, text) = refusal::<Small<2>>(&Rig::new::<Small<3>>(3), 1);
    assert_eq!(error, StartError::Ranks { rank: 1, ranks: 3, most: 2 });
    assert_eq!(text, "cannot be rank 1 of 3; the Ranks setting is 2");
    let (error, _) = refusal::<Small<2>>(&Rig::new::<Small<2>>(2), 2);
    assert_eq!(error, StartError::Ranks { rank: 2, ranks: 2, most: 2 });
}

#[test]
fn a_start_with_too_little_memory_is_refused_with_the_numbers() {
    let (mut rig, needed) = (Rig::new::<Small>(2), window_bytes::<Small>(2));
    rig.shared = ptr::slice_from_raw_parts_mut(rig.shared.cast(), rig.shared.len() - 1);
    let ((error, text), len) = (refusal::<Small>(&rig, 0), needed - 4);
    assert_eq!(error, StartError::WindowTooSmall { len, needed });
    assert!(text.contains(&format!("{len} bytes")) && text.contains(&format!("needs {needed}")));
}

#[test]
fn a_start_with_misaligned_memory_is_refused_with_the_numbers() {
    let mut rig = Rig::new::<Standard<3>>(3);
    let base = rig.shared.cast::<u8>().wrapping_add(4);
    rig.shared = ptr::slice_from_raw_parts_mut(base, shared_bytes::<Standard<3>>(2));
    rig.ranks = 2;
    let (error, text) = refusal::<Standard<3>>(&rig, 0);
    assert_eq!(error, StartError::WindowMisaligned { address: base as usize, line: 64 });
    assert_eq!(text, format!("the window at {base:p} is not aligned to 64 bytes"));
}

#[test]
fn a_full_id_table_is_named_and_has_no_effect() {
    let [sender, receiver] = worlds::<Standard<2>, 2>();
    let slots = 31;
    (0..slots).for_each(|number| sender.try_send(SECOND, TAG, &[number]).unwrap());
    let error = sender.try_send(SECOND, TAG, &[u32::MAX]).unwrap_err();
    assert_eq!(error, Error::Full(Table::Ids));
    assert_eq!(error.to_string(), "the message-ID table is full; its setting is Ids");
    // One more is kept for a send that may wait.
    sender.send(SECOND, TAG, &[slots], NOW).unwrap();
    assert_eq!(sender.send(SECOND, TAG, &[u32::MAX], NOW), Err(Error::TimedOut));

    let mut number = [0];
    for expected in 0..=slots + 1 {
        receiver.receive(FIRST, TAG, &mut number, NEVER).unwrap();
        assert_eq!(number, [expected]);
        if expected == 1 {
            sender.try_send(SECOND, TAG, &[slots + 1]).unwrap();
        }
    }
    assert_eq!(receiver.try_probe(Any, Any), Ok(None));
}

#[test]
fn a_try_send_to_a_rank_that_has_not_started_names_it() {
    let alone = Rig::new::<Small>(2).start::<Small>(0).unwrap();
    assert_eq!(alone.try_send(SECOND, TAG, &[1u8]), Err(Error::PeerAbsent { peer: SECOND }));
}

#[test]
fn the_small_preset_holds_eight_sends_and_four_receives() {
    let [near, far] = worlds::<Small, 2>();
    let (data, mut buffers) = (&message(1, 100)[..], [[0u8; 100]; 5]);
    let [held @ .., extra] = &mut buffers;
    let result = near.scope(NEVER, |scope| {
        for buffer in held.iter_mut() {
            scope.send(SECOND, TAG, data)?;
            scope.send(SECOND, OTHER, data)?;
            scope.receive(SECOND, TAG, buffer)?;
        }
        let refusals = [
            scope.send(SECOND, TAG, data).err().map(Error::from),
            scope.receive(SECOND, TAG, extra).err().map(Error::from),
        ];
        assert_eq!(refusals, [Table::Ids, Table::Receives].map(|table| Some(Error::Full(table))));
        let mut echo = [0u8; 100];
        (0..4).try_for_each(|_| {
            far.receive(FIRST, OTHER, &mut echo, NEVER)?;
            far.receive(FIRST, TAG, &mut echo, NEVER)?;
            far.send(FIRST, TAG, &echo, NEVER)
        })
    });
    assert_eq!(result, Ok(()));
    assert!(buffers[..4].iter().all(|buffer| buffer == data));
}

#[test]
fn the_small_preset_holds_four_unmatched_messages_and_matches_past_them() {
    let [sender, receiver] = worlds::<Small, 2>();
    (0..4u32).for_each(|number| sender.send(SECOND, TAG, &[number; 4], NEVER).unwrap());
    settle(&[sender, receiver]);
    let mut words = [0u32; 4];
    let later = sender.scope(NEVER, |scope| {
        scope.send(SECOND, OTHER, &[9u32; 4])?;
        receiver.receive(FIRST, OTHER, &mut words, NEVER)
    });
    assert_eq!((later.map(|status| status.len), words), (Ok(16), [9; 4]));
    // With a deadline that has passed, the sender does not run: the receiver has them all.
    for number in 0..4 {
        receiver.receive(FIRST, TAG, &mut words, NOW).unwrap();
        assert_eq!(words, [number; 4]);
    }
}

#[test]
fn the_small_preset_carries_any_size_in_under_1_kib_each_way() {
    assert!(window_bytes::<Small>(2) < 1024);
    let [sender, receiver] = worlds::<Small, 2>();
    for len in (0..100).chain([1023, 1024, 1025, 200_003]) {
        let (data, mut into) = (message(len, len), vec![0u8; len]);
        let status = sender.scope(NEVER, |scope| {
            scope.send(SECOND, TAG, &data[..])?;
            receiver.receive(FIRST, TAG, &mut into[..], NEVER)
        });
        assert!(status.unwrap().len == len && into == data, "{len} bytes");
    }
}

/// One small slice, many times over, stands for 4 GiB, and a view reads only parts of that.
#[test]
#[cfg(target_pointer_width = "64")]
fn the_longest_message_can_be_read_to_its_end_and_one_more_byte_is_refused() {
    const PART: usize = 1 << 22;
    const LONGEST: usize = u32::MAX as usize;
    let [sender, receiver] = worlds::<Small, 2>();
    let part = message(3, PART);
    let mut parts = [&part[..]; 1024];
    assert_eq!(sender.send(SECOND, TAG, &Gather::new(parts), NEVER), Err(Error::TooLong));

    parts[1023] = &part[..PART - 1];
    let (longest, mut bytes) = (Gather::new(parts), [0u8; 70]);
    let result = sender.scope(NEVER, |scope| {
        scope.send(SECOND, TAG, &longest)?;
        receiver.receive_in_place(FIRST, TAG, NEVER, |view| {
            assert_eq!(view.status().len, LONGEST);
            for offset in [0, (1 << 31) - 33, LONGEST - 70] {
                view.read(offset, &mut bytes)?;
                assert!((offset..offset + 70).map(|at| part[at % PART]).eq(bytes), "at {offset}");
            }
            assert_eq!(view.read(LONGEST - 69, &mut bytes), Err(Error::TooLong));
            Ok(())
        })?;
        scope.send(SECOND, TAG, &longest)?;
        assert_eq!(receiver.receive(FIRST, TAG, &mut bytes, NEVER), Err(Error::Truncated));
        Ok(())
    });
    assert_eq!((result, &bytes[..]), (Ok(()), &part[..70]));
}

#[test]
fn acknowledging_one_restart_hides_no_other_peers_lost_message_from_flush() {
    let (rig, third) = (Rig::new::<Standard<3>>(3), Rank::new(2));
    let [sender, ..] = rig.start_all::<Standard<3>, 3>();
    for peer in [SECOND, third] {
        sender.send_buffered(peer, TAG, &[0u8; 100], NEVER).unwrap();
        rig.start::<Standard<3>>(peer.index() as u8).unwrap();
        sender.kernel().progress();
    }
    sender.kernel().acknowledge_restart(third).unwrap();
    assert_eq!(sender.kernel().flush(NEVER), Err(Error::PeerRestarted { peer: SECOND }));
    assert_eq!(sender.kernel().flush(NEVER), Ok(()));
}

/// How many messages of `len` bytes leave for a peer that receives none: by blocking sends, and then
/// as requests.
fn capacity<C: Config>(len: usize) -> [usize; 2] {
    let [sender, receiver] = worlds::<C, 2>();
    let data: &[u8] = message(0, len).leak();
    let sent = (0..).take_while(|_| sender.send(SECOND, TAG, data, NOW).is_ok()).count();
    settle(&[sender, receiver]);
    let requests = std::iter::from_fn(|| sender.send_owned(SECOND, TAG, data.to_vec().leak()).ok());
    [sent, sent + requests.map(std::mem::forget).count()]
}

#[test]
fn each_preset_holds_so_many_unreceived_messages_of_each_size() {
    assert_eq!([16, 17].map(capacity::<Small>), [[8, 8], [0, 8]]);
    assert_eq!(
        [64, 256, 1024, 1025].map(capacity::<Standard<2>>),
        [[32, 32], [16, 32], [4, 32], [0, 32]]
    );
    assert_eq!([496, 497].map(capacity::<moc_kernel::Packet<2>>), [[11, 11], [0, 11]]);
    assert_eq!(
        [148, 4096, 16_384].map(capacity::<moc_kernel::Large<2>>),
        [[2175, 2175], [256, 2175], [64, 2175]]
    );
}

moc_kernel::config!(struct Roomy: Standard<2> { ARENA: 8192 });

/// Starts `rank` in a block of just the size that `C` asks for, at the start of the rig's.
fn start_in_own_block<C: Config>(rig: &mut Rig, rank: u8) -> &'static World<C> {
    rig.shared = ptr::slice_from_raw_parts_mut(rig.shared.cast(), shared_bytes::<C>(2));
    rig.start(rank).unwrap()
}

#[test]
fn images_whose_blocks_differ_in_size_both_name_that() {
    fn meet<Near: Config, Far: Config>(far_first: bool) {
        let mut rig = Rig::new::<Roomy>(2);
        let early = far_first.then(|| start_in_own_block::<Far>(&mut rig, 1));
        let near = start_in_own_block::<Near>(&mut rig, 0);
        let far = early.unwrap_or_else(|| start_in_own_block::<Far>(&mut rig, 1));
        let failed = |peer| Err(Error::PeerFailed { peer, fault: Fault::BlockSize });
        assert_eq!(near.send(SECOND, TAG, &[1u8], NEVER), failed(SECOND));
        assert_eq!(far.send(FIRST, TAG, &[1u8], NEVER), failed(FIRST));
    }
    for far_first in [false, true] {
        meet::<Standard<2>, Roomy>(far_first);
        meet::<Roomy, Standard<2>>(far_first);
    }
}

#[test]
fn a_rank_reflashed_with_a_larger_block_is_named_although_its_old_header_is_left() {
    let mut rig = Rig::new::<Roomy>(2);
    start_in_own_block::<Standard<2>>(&mut rig, 1);
    let near = start_in_own_block::<Standard<2>>(&mut rig, 0);
    start_in_own_block::<Roomy>(&mut rig, 1);
    let failed = Error::PeerFailed { peer: SECOND, fault: Fault::BlockSize };
    assert_eq!(near.send(SECOND, TAG, &[1u8], NEVER), Err(failed));
    assert_eq!(near.kernel().peer_state(SECOND), Ok(PeerState::Failed(Fault::BlockSize)));
}

#[test]
fn a_running_pair_names_a_wrong_block_and_links_again_with_the_right_one() {
    let mut rig = Rig::new::<Roomy>(2);
    let near = start_in_own_block::<Standard<2>>(&mut rig, 0);
    settle(&[near, start_in_own_block::<Standard<2>>(&mut rig, 1)]);
    let wrong = start_in_own_block::<Roomy>(&mut rig, 1);
    assert_eq!(near.kernel().peer_state(SECOND), Ok(PeerState::Failed(Fault::BlockSize)));
    let failed = Error::PeerFailed { peer: FIRST, fault: Fault::BlockSize };
    assert_eq!(wrong.send(FIRST, TAG, &[1u8], NEVER), Err(failed));

    let right = start_in_own_block::<Standard<2>>(&mut rig, 1);
    near.kernel().acknowledge_restart(SECOND).unwrap();
    assert!(
        near.send(SECOND, TAG, &[1u8], NEVER)
            .and(right.receive(FIRST, TAG, &mut [0u8], NEVER))
            .is_ok()
    );
}

#[test]
fn a_wrong_block_is_named_to_each_new_boot_of_either_rank() {
    let failed = |peer| Err(Error::PeerFailed { peer, fault: Fault::BlockSize });
    let mut rig = Rig::new::<Roomy>(2);
    let near = start_in_own_block::<Standard<2>>(&mut rig, 0);
    settle(&[near, start_in_own_block::<Standard<2>>(&mut rig, 1)]);
    let mut wrong = None;
    for _ in 0..2 {
        let far = *wrong.insert(start_in_own_block::<Roomy>(&mut rig, 1));
        settle(&[far]);
        settle(&[near]);
        assert_eq!(near.send(SECOND, TAG, &[1u8], NOW), failed(SECOND));
        assert_eq!(near.kernel().peer_state(SECOND), Ok(PeerState::Failed(Fault::BlockSize)));
        assert_eq!(far.send(FIRST, TAG, &[1u8], NEVER), failed(FIRST));
    }
    let near = start_in_own_block::<Standard<2>>(&mut rig, 0);
    wrong.unwrap().kernel().acknowledge_restart(FIRST).unwrap();
    assert_eq!(near.send(SECOND, TAG, &[1u8], NEVER), failed(SECOND));
}

#[test]
fn whatever_images_follow_each_other_both_ranks_link_or_name_the_difference() {
    moc_kernel::config!(struct Deep: Standard<2> { Ids: 40 });
    moc_kernel::config!(struct Shallow: Standard<2> { Ids: 20 });
    moc_kernel::config!(struct Lean: Standard<2> { ScratchBytes: 64 });
    /// Starts an image, and gives a call that acknowledges any restart and tells how the peer stands.
    fn flash<C: Config>(rig: &mut Rig, rank: u8) -> Box<dyn Fn() -> PeerState> {
        let (kernel, peer) = (start_in_own_block::<C>(rig, rank).kernel(), Rank::new(1 - rank));
        Box::new(move || {
            let _ = kernel.acknowledge_restart(peer);
            kernel.peer_state(peer).unwrap()
        })
    }
    let images =
        [flash::<Standard<2>>, flash::<Roomy>, flash::<Deep>, flash::<Shallow>, flash::<Lean>];
    let difference = |pair: [usize; 2]| match pair {
        [near, far] if near == far => None,
        [2 | 3, _] | [_, 2 | 3] => Some(Fault::Ids),
        [4, _] | [_, 4] => Some(Fault::ScratchBytes),
        _ => Some(Fault::BlockSize),
    };
    // Two boots in either order, and then two more of either rank.
    for mut choices in 0..2 * 5 * 5 * 10 * 10 {
        let mut choose = |count: usize| (choices % count, choices /= count).0;
        let (mut rig, first) = (Rig::new::<Roomy>(2), choose(2));
        let (mut flashed, mut ranks, mut story) = ([0; 2], [None, None], Vec::new());
        for boot in 0..4 {
            let rank = if boot < 2 { first ^ boot } else { choose(2) };
            flashed[rank] = choose(5);
            story.push((rank, flashed[rank]));
            ranks[rank] = Some(images[flashed[rank]](&mut rig, rank as u8));
            let [Some(near), Some(far)] = &ranks else { continue };
            let [.., states] = [0; 3].map(|_| [near(), far()]);
            let is_right = |state| match difference(flashed) {
                Some(fault) => state == PeerState::Failed(fault),
                None => matches!(state, PeerState::Up { .. }),
            };
            assert!(
                states.into_iter().all(is_right),
                "{states:?} after ranks and images {story:?}"
            );
        }
    }
}

#[test]
fn a_block_with_room_to_spare_lets_one_image_grow_its_arena() {
    let rig = Rig::new::<Roomy>(2);
    let (old, new) = (rig.start::<Standard<2>>(0).unwrap(), rig.start::<Roomy>(1).unwrap());
    let (data, mut room) = (message(1, 8192), [0u8; 8192]);
    new.send_buffered(FIRST, TAG, &data[..], NOW).unwrap();
    assert!(old.receive(SECOND, TAG, &mut room, NEVER).is_ok() && room[..] == data);
}

#[test]
fn a_stream_write_that_may_have_arrived_is_not_a_timeout() {
    use embedded_io::{Error as _, ErrorKind, Write};
    let [near, _far] = worlds::<Small, 2>();
    let mut stream = near.stream::<64>(SECOND, TAG);
    stream.set_timeout(Some(std::time::Duration::from_millis(5)));
    let error = stream.write(&[0; 64]).unwrap_err();
    assert_eq!((error, error.kind()), (Error::Unconfirmed, ErrorKind::Other));
    assert_eq!(Error::TimedOut.kind(), ErrorKind::TimedOut);
}
