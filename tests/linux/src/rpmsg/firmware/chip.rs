//! The link, and what else takes unsafe code.

use core::pin::pin;
use core::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

use beside_linux::rpmsg::{BUFFERS, MANY_COUNT};
use moc_rpmsg::{Device, Error, Layout, Memory, ResourceTable, Rings, Trace};
use moc_rt::Hal;

moc_kernel::config! {
    pub struct Settings: moc_services::Services<2> {}
}

pub type Link = Device<Hal, { MANY_COUNT + 8 }>;
pub type Endpoint<'a> = moc_rpmsg::Endpoint<'a, Link>;

pub static TRACE: Trace<1024> = Trace::new();

#[unsafe(link_section = ".resource_table")]
#[used]
static TABLE: ResourceTable = {
    let table = ResourceTable::new(Rings::new(BUFFERS));
    // The workspace is also built for its own machine.
    #[cfg(target_pointer_width = "32")]
    let table = table.trace(&TRACE);
    table
};

pub fn link(hal: &'static Hal) -> Result<Link, Error> {
    let moc_rt::Remoteproc { ram, len, ram_in_linux, kicks, .. } = moc_rt::remoteproc();
    // SAFETY: nothing else uses that memory.
    let layout =
        Layout::linux(&TABLE, unsafe { Memory::new(ram, len) }.seen_by_peer_at(ram_in_linux));
    Ok(Link::new(hal, layout, kicks)?.with_timer(moc_embassy::wake_soon))
}

/// Where this core sees the next message.
pub async fn locate(end: Endpoint<'_>) -> Result<u32, Error> {
    let message = end.receive_in_place_async().await?;
    // SAFETY: Linux waits for the answer, and does not detach meanwhile.
    Ok(unsafe { message.as_slice() }.as_ptr().addr() as u32)
}

/// Runs `work` with an executor that counts the ends of its sleeps.
pub fn count_wakes<T>(work: impl Future<Output = T>) -> (T, u32) {
    const RAW: RawWaker = RawWaker::new(core::ptr::null(), &CALLS);
    static CALLS: RawWakerVTable =
        RawWakerVTable::new(|_| RAW, |_| moc_rt::wake(), |_| moc_rt::wake(), |_| ());
    // SAFETY: the calls use no data, and may be made from anywhere.
    let (waker, mut work, mut wakes) = (unsafe { Waker::from_raw(RAW) }, pin!(work), 0);
    loop {
        if let Poll::Ready(done) = work.as_mut().poll(&mut Context::from_waker(&waker)) {
            // This may have taken a wake that was meant for Embassy's executor.
            moc_rt::wake();
            return (done, wakes);
        }
        moc_rt::idle();
        wakes += 1;
    }
}

pub fn reset() -> ! {
    const AIRCR: *mut u32 = 0xe000_ed0c_usize as _;
    const KEY_AND_SYSRESETREQ: u32 = 0x05fa_0004;
    // SAFETY: every Cortex-M has that register, and nothing runs after the reset.
    unsafe { AIRCR.write_volatile(KEY_AND_SYSRESETREQ) };
    loop {
        moc_rt::idle();
    }
}
