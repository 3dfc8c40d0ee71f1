//! Runs MOC's conformance checks over the port.

use cortex_m::{interrupt, peripheral::SCB};
use embassy_time_driver::{TICK_HZ, now};
use moc_conformance::Handler;
use moc_hal::SharedRam;
use moc_kernel::{Error, Outbox};
use static_cell::StaticCell;

use crate::console::say;
use crate::port::{Port, call_at};
use crate::{Tables, World};

unsafe extern "C" {
    static mut _workspace_start: u32;
    static mut _workspace_end: u32;
}

static mut HANDLER: Option<Handler<Tables, SharedRam<Port>>> = None;

pub fn run(world: &'static World) -> Result<(), Error> {
    static OUTBOX: StaticCell<Outbox<Tables, 2>> = StaticCell::new();
    let outbox = OUTBOX.init_with(Outbox::new);
    let (start, end) = (&raw mut _workspace_start, &raw mut _workspace_end);
    let words = (end.addr() - start.addr()) / 4;
    // SAFETY: `layout.x` keeps these words clear of the stack, and only one call gets this far.
    let workspace = unsafe {
        start.write_bytes(0, words);
        core::slice::from_raw_parts_mut(start, words)
    };

    let (speaks, mut count) = (world.rank().index() == 0, 0);
    let mut announce = |name| {
        count += 1;
        if speaks {
            say(format_args!("checking that {name}"));
        }
        true
    };
    moc_conformance::run(world, workspace, &mut announce)?;
    announce("an interrupt handler sends while the kernel is busy");
    moc_conformance::run_interrupts(world, workspace, outbox, &mut |handler| {
        // SAFETY: its only other user is the handler below, which is masked.
        interrupt::free(|_| unsafe { HANDLER = handler });
        SCB::set_pendsv();
    })?;
    if speaks {
        say(format_args!("all {count} checks passed"));
    }
    Ok(())
}

/// The checks' timer interrupt, which the time driver raises every millisecond.
#[cortex_m_rt::exception]
fn PendSV() {
    static ALARM: fn() = SCB::set_pendsv;
    let handler = &raw const HANDLER;
    // SAFETY: it changes only while this handler is masked.
    if let Some(handler) = unsafe { &*handler } {
        handler.tick();
        call_at(now() + TICK_HZ / 1000, &ALARM);
    }
}
