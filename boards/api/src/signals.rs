//! The faults of a rank that is part of a Linux process.

extern crate std;

use std::sync::OnceLock;
use std::{mem, ptr, vec};

use crate::Trap;

const FAULTS: [(libc::c_int, &str); 4] = [
    (libc::SIGSEGV, "a bad address, or its stack overflowed"),
    (libc::SIGBUS, "a bus error"),
    (libc::SIGILL, "an illegal instruction"),
    (libc::SIGFPE, "an arithmetic fault"),
];

static HANDLER: OnceLock<fn(Trap) -> !> = OnceLock::new();

/// Has a fault call `handler`, for this thread on a stack of its own. The next fault does so again.
pub fn catch(handler: fn(Trap) -> !) {
    HANDLER.get_or_init(|| handler);
    let stack = vec![0u8; 256 << 10].leak();
    // SAFETY: zeros are valid for both structs, and the handler's stack is never freed.
    unsafe {
        let (mut spare, mut action): (libc::stack_t, libc::sigaction) = mem::zeroed();
        (spare.ss_sp, spare.ss_size) = (stack.as_mut_ptr().cast(), stack.len());
        libc::sigaltstack(&spare, ptr::null_mut());
        action.sa_sigaction = trapped as extern "C" fn(_, _, _) as usize;
        action.sa_flags = libc::SA_ONSTACK | libc::SA_SIGINFO | libc::SA_NODEFER;
        FAULTS
            .iter()
            .for_each(|(signal, _)| _ = libc::sigaction(*signal, &action, ptr::null_mut()));
    }
}

extern "C" fn trapped(
    signal: libc::c_int,
    info: *mut libc::siginfo_t,
    context: *mut libc::ucontext_t,
) {
    // SAFETY: the kernel gives both to a handler with `SA_SIGINFO`, and each of these faults has an address.
    let (address, context) = unsafe { ((*info).si_addr().addr(), &*context) };
    let what = FAULTS.iter().find(|it| it.0 == signal).map_or("a signal", |it| it.1);
    if let Some(handler) = HANDLER.get() {
        handler(Trap { what, pc: program_counter(context), status: signal as u32, address });
    }
}

/// It is 0 on any other processor.
#[allow(unreachable_code, unused_variables)]
fn program_counter(context: &libc::ucontext_t) -> usize {
    #[cfg(target_arch = "x86_64")]
    return context.uc_mcontext.gregs[libc::REG_RIP as usize] as usize;
    #[cfg(target_arch = "aarch64")]
    return context.uc_mcontext.pc as usize;
    0
}
