//! Device memory faults on an unaligned access, and QEMU forgives that. So here a rank's mapping is
//! made inaccessible, and a handler looks at every access before it carries it out.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::{mem, ptr};

use libc::{
    REG_R8, REG_RAX, REG_RBP, REG_RBX, REG_RCX, REG_RDI, REG_RDX, REG_RIP, REG_RSI, REG_RSP,
};
use moc_kernel::Deadline;
use moc_linux::World;
use moc_services::{Node, Plain, Reserve, Services, WhenFull, endpoint};
use rustix::mm::{MprotectFlags, mprotect};

use crate::rig::{self, BYTES};

/// The inaccessible mapping, and another of the same memory.
static WATCHED: AtomicUsize = AtomicUsize::new(0);
static OPEN: AtomicUsize = AtomicUsize::new(0);

static WORDS: AtomicUsize = AtomicUsize::new(0);

#[derive(Debug, PartialEq)]
enum Move {
    Load { register: usize },
    Store { register: usize },
    StoreConstant(u32),
}

/// The instruction and its length, if it is a `mov` of 32 bits to or from memory.
fn decode(code: &[u8; 12]) -> Option<(Move, usize)> {
    // Any other prefix, such as for 16 or 64 bits, is no opcode below.
    let prefix = usize::from(matches!(code[0], 0x40..=0x47));
    let [opcode, operands, index] = [0, 1, 2].map(|at| code[prefix + at]);
    let register = usize::from(operands >> 3 & 7) + prefix * usize::from(code[0] & 4) * 2;
    let has_index = operands & 7 == 4;
    let displacement = match operands >> 6 {
        0 if (if has_index { index } else { operands }) & 7 != 5 => 0,
        1 => 1,
        _ => 4,
    };
    let len = prefix + 2 + usize::from(has_index) + displacement;
    match opcode {
        0x8b => Some((Move::Load { register }, len)),
        0x89 => Some((Move::Store { register }, len)),
        0xc7 => {
            Some((Move::StoreConstant(u32::from_le_bytes(*code[len..].first_chunk()?)), len + 4))
        }
        _ => None,
    }
}

/// Where a signal's context keeps the register with this number.
fn place(register: usize) -> usize {
    let low = [REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI];
    low.get(register).map_or_else(|| REG_R8 as usize + register - 8, |&place| place as usize)
}

/// A panic here ends the test's process.
extern "C" fn on_fault(_: libc::c_int, info: &libc::siginfo_t, context: &mut libc::ucontext_t) {
    let registers = &mut context.uc_mcontext.gregs;
    // SAFETY: this signal has an address, and more code follows the instruction that has faulted.
    let (address, code) =
        unsafe { (info.si_addr() as usize, &*(registers[REG_RIP as usize] as *const [u8; 12])) };
    let offset = address.wrapping_sub(WATCHED.load(SeqCst));
    let Some((what, len)) = decode(code).filter(|_| offset < BYTES && offset.is_multiple_of(4))
    else {
        panic!("the instruction {code:02x?} at offset {offset:#x} does not move an aligned word")
    };
    // SAFETY: it is an aligned word of a mapping that lasts.
    let word = unsafe { AtomicU32::from_ptr((OPEN.load(SeqCst) + offset) as *mut u32) };
    match what {
        Move::Load { register } => registers[place(register)] = word.load(SeqCst).into(),
        Move::Store { register } => word.store(registers[place(register)] as u32, SeqCst),
        Move::StoreConstant(value) => word.store(value, SeqCst),
    }
    registers[REG_RIP as usize] += len as i64;
    WORDS.fetch_add(1, SeqCst);
}

endpoint!(Reverse: [u8; 7] => [u8; 7]);

/// All of the kernel, and each service with a message that is not whole words.
fn exercise(world: &'static World<Services<2>>) {
    const NEVER: Deadline = Deadline::NEVER;
    moc_conformance::run(world, &mut vec![0; 4096], &mut |_| true).unwrap();

    let (node, bytes) = (Node::new(world), [1, 2, 3, 4, 5, 6, 7]);
    let [own, other] = if world.rank() == rig::FIRST { ["a", "bcd"] } else { ["bcd", "a"] };
    let [own_value, other_value] = if own == "a" { ["ef", "ghijk"] } else { ["ghijk", "ef"] };
    let sender = node.sender::<Plain<[u8; 7]>>(own, Reserve(1), WhenFull::Wait).unwrap();
    let receiver = node.receiver::<Plain<[u8; 7]>>(other).unwrap();
    let publisher = node.publisher::<[u8; 7]>(own_value).unwrap();
    let mut subscriber = node.subscriber::<[u8; 7]>(other_value).unwrap();
    if world.rank() == rig::FIRST {
        let reversed = node.client::<Reverse>().unwrap().call(&bytes, NEVER);
        assert_eq!(reversed, Ok([7, 6, 5, 4, 3, 2, 1]));
    } else {
        let (mut request, caller) = node.server::<Reverse>().unwrap().next(NEVER).unwrap();
        request.reverse();
        caller.reply(&request);
    }
    sender.send(&Plain(bytes), NEVER).unwrap();
    publisher.publish(&bytes).unwrap();
    assert_eq!(receiver.receive(NEVER).unwrap().0, bytes);
    assert_eq!(subscriber.changed(NEVER).unwrap().value, bytes);
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "the optimiser folds loads into other instructions")]
fn every_access_to_shared_memory_is_an_aligned_word() {
    let file = rig::memory();
    let [watched, open] = [rig::map(&file), rig::map(&file)];
    WATCHED.store(watched.bytes().addr(), SeqCst);
    OPEN.store(open.bytes().addr(), SeqCst);
    // SAFETY: zeros are a valid `sigaction`, and the handler carries out each access to those pages.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = on_fault as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO;
        assert_eq!(libc::sigaction(libc::SIGSEGV, &action, ptr::null_mut()), 0);
        mprotect(watched.bytes().cast(), BYTES, MprotectFlags::empty()).unwrap();
    }
    rig::pair_over([watched, open], exercise, exercise);
    println!("{} accesses", WORDS.load(SeqCst));
    assert!(WORDS.load(SeqCst) > 100_000);
}

#[test]
fn only_a_move_of_32_bits_counts_as_a_word() {
    let decode = |bytes: &[u8]| decode([bytes, &[0; 12]].concat().first_chunk().unwrap());
    assert_eq!(decode(&[0x44, 0x8b, 0x4c, 0x87, 8]), Some((Move::Load { register: 9 }, 5)));
    assert_eq!(decode(&[0xc7, 0x07, 5, 0, 0, 0]), Some((Move::StoreConstant(5), 6)));
    // 8, 16, 64 and 128 bits, and a string's move.
    for other in
        [&[0x8a, 7][..], &[0x66, 0x8b, 7], &[0x48, 0x89, 7], &[0x0f, 0x10, 7], &[0xf3, 0xa4]]
    {
        assert_eq!(decode(other), None);
    }
}
