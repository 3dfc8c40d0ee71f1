//! The nRF5340's port. Each core has an IPC peripheral, and rings on the channel that has its
//! rank's number. The task and the event have their channel's number.
//!
//! The application core is rank 0, and the shared memory is its RAM at `0x2007_0000`.
//!
//! The example is for revision 1 of the chip, as on the nRF5340 DK, with the application core in
//! the secure state.
//!
//! ```sh
//! cd examples/chips/nrf5340
//! cargo build --release --features net,conformance
//! cargo build --release --features app,conformance
//! cd ../target/thumbv8m.main-none-eabi/release
//! probe-rs download --chip nRF5340_xxAA --allow-erase-all nrf5340-net
//! probe-rs run --chip nRF5340_xxAA nrf5340-app
//! ```
//!
//! Unlocking a locked core erases flash, so load the network core first. Each image opens its core
//! to the debugger when it first runs.
//!
//! | hazard | what the example does |
//! |---|---|
//! | Secure RAM | The application core marks the network core's accesses as secure, which opens all of its memory to that core. Firmware with a non-secure part should make only the shared memory non-secure. |
//! | Anomaly 161: the network core may not be reset | It is released, held and released again, with the pauses of Nordic's driver. |
//! | Anomaly 168: a wrong read just after a sleep | Eight `nop` follow each `wfi`. Embassy's stock executor has none, which is why the example has its own loop. |
//! | Anomaly 165: the network core may fail as it wakes | That core stays in constant-latency mode, outside the anomaly's conditions. This costs idle current. |
//! | Anomaly 160, with the DC/DC converters | Each core makes Nordic's register writes at start-up, and begins at most five sleeps in 200 µs. `embassy-nrf` does neither. |
//! | Anomaly 166, with the main regulator as an LDO | Nothing. Nordic's workaround is off by default in Zephyr too, for the power that it takes. The example leaves the DC/DC converters off, as they need inductors: on a board that has them, turn them on in the HAL's `Config`. |
//! | Nordic's start-up code overwrites the last 4 KiB of RAM | The shared memory lies below that. |
//! | Rings close together | The IPC may merge them, which MOC allows. |
//! | The network core's 64 KiB of RAM | The checks get a workspace of 24 KiB, and leave out the sizes that do not fit. |
//!
//! # Sources
//!
//! Nordic's sources here are nrfx 4.2.1 and the MDK in it. Of its errata sheet, only anomaly 165
//! was read.
//!
//! | fact | checked against |
//! |---|---|
//! | tasks, events, channels and merging | the IPC chapter of Nordic's product specification; `nrfx_ipc.c` and `nrf_ipc.h` |
//! | the addresses of the IPC, SPU, RESET and POWER, and interrupts 42 and 18 | `nrf5340_application.h` and `nrf5340_network.h` |
//! | RAM starts secure and the network core non-secure; the bits `SECATTR` and `FORCEOFF` | `nrf5340_application.svd` and `nrf5340_application_bitfields.h` |
//! | which revisions have anomalies 160 and 161 | `nrf53_erratas.h` |
//! | anomaly 161 | `nrf_reset.h` |
//! | start-up: the trims and anomaly 140, which `embassy-nrf` 0.11.0 sees to, and anomaly 160's writes | `system_nrf5340_application.c` and `system_nrf5340_network.c`. Their workarounds for engineering samples, and for the reset reasons of anomaly 55, are left out |
//! | anomaly 165 | its conditions in Nordic's errata for revision 1. Nordic's own workaround is a different one |
//! | anomaly 160's limit on sleeps; anomalies 166 and 168 | Zephyr's `nrf53/soc.c`, `Kconfig` and `soc_cpu_idle.h` |
//! | where the memories are | `nrf5340_xxaa_application.ld`, `nrf5340_xxaa_network.ld` and `nrf.h` |

use common::Core;
use embassy_nrf::interrupt;
use embassy_nrf::pac::IPC;

use crate::{RANK, anomalies};

const PEER: usize = 1 - RANK;

pub static CORE: Core = Core {
    rank: RANK as u8,
    line: interrupt::IPC as u16,
    listen,
    ring: || IPC.tasks_send(RANK).write_value(1),
    wait: anomalies::wait,
};

fn listen() {
    IPC.send_cnf(RANK).write(|channels| channels.0 = 1 << RANK);
    IPC.receive_cnf(PEER).write(|channels| channels.0 = 1 << PEER);
    IPC.intenset().write(|events| events.0 = 1 << PEER);
}

#[interrupt]
fn IPC() {
    IPC.events_receive(PEER).write_value(0);
    // Reading back makes the write land before the kernel looks at shared memory.
    IPC.events_receive(PEER).read();
    common::on_ring();
}
