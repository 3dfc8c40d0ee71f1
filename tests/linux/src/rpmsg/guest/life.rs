//! Sleep, resets, stops and crashes.

use std::io::Read;
use std::thread;
use std::time::Duration;

use beside_linux::rpmsg::{ECHO, Order, Style, TTY};
use rustix::io::Errno;

use crate::devices::{Firmware, channel, eventually, shell};
use crate::{table, traffic};

/// Tells remoteproc to do `action`, and checks the state that it then has.
#[track_caller]
fn command(action: &str, state: &str) {
    let file = "/sys/class/remoteproc/remoteproc0/state";
    assert_eq!(shell(&format!("echo {action} >{file}; cat {file}")).trim(), state);
}

/// Opens the devices of a link that has started anew, and tries them. It gives the firmware's status.
fn reopen(firmware: &mut Firmware) -> [u32; 4] {
    *firmware = Firmware::open();
    firmware.assert_echoes(40);
    traffic::stream(TTY, 2000);
    firmware.order(Order::Status)
}

pub fn sleeps(firmware: &mut Firmware) {
    // A core that looked even ten times a second would be over this.
    const FEW: u32 = 12;
    let rest = || thread::sleep(Duration::from_secs(2));
    let before = firmware.order(Order::Status)[3];
    rest();
    let polls = firmware.order(Order::Status)[3] - before;
    firmware.begin(Order::Doze);
    rest();
    firmware.spare.send(b"wake");
    let wakes = firmware.finish()[0];
    println!("in 2 s each, its task was polled {polls} times, and its core woke {wakes} times");
    assert!((1..=FEW).contains(&polls) && wakes <= FEW);
}

fn reboot(firmware: &Firmware) {
    let boots = firmware.order(Order::Status)[0];
    firmware.order(Order::Reboot);
    assert_eq!(firmware.order(Order::Status)[..2], [boots + 1, 0]);
    assert_eq!(table::debugfs("trace0"), format!("boot {}\n", boots + 1));
}

/// Linux's descriptors stay open throughout.
pub fn reboots(firmware: &mut Firmware) {
    reboot(firmware);
    firmware.assert_echoes(40);
    traffic::is_relayed(firmware);
}

pub fn reboots_holding(firmware: &mut Firmware) {
    for held in [1, 5, 14] {
        for number in 0..held {
            firmware.spare.send_numbers([number]);
            firmware.assert_echoes(3);
        }
        reboot(firmware);
        firmware.assert_echoes(20);
        assert_eq!(firmware.order(Order::Drain), [0, 0, 0, held]);
    }
    // Messages are dropped only when all buffers are held, so this shows that none has gone.
    traffic::flood_is_counted(firmware);
    traffic::exchange(firmware, Style::Async);
}

pub fn stops_and_starts(firmware: &mut Firmware) {
    for _ in 0..3 {
        firmware.spare.send_numbers(0..5);
        command("stop", "offline");
        assert!(!channel("rpmsg-raw", ECHO).exists());
        command("start", "running");
        assert_eq!(reopen(firmware)[..3], [0; 3]);
        assert_eq!(firmware.order(Order::Drain), [0; 4]);
    }
    traffic::is_relayed(firmware);
}

pub fn recovers(firmware: &mut Firmware) {
    firmware.order(Order::Trace(1));
    firmware.begin(Order::Crash);
    let end = (&firmware.control.0).read(&mut [0; 16]).unwrap_err();
    assert_eq!(Errno::from_io_error(&end), Some(Errno::PIPE));
    eventually(|| shell("dmesg").contains("is now up").then_some(()));
    assert_eq!(reopen(firmware)[..3], [0; 3]);
    assert_eq!(table::debugfs("trace0"), "boot 0\n");
    assert!(shell("dmesg").contains("type watchdog"));
}

pub fn attaches(firmware: &mut Firmware) {
    assert_eq!(shell("firmware attach; cat /sys/class/remoteproc/remoteproc0/state"), "attached\n");
    assert_eq!(reopen(firmware)[..3], [0; 3]);
    for round in 1..=2 {
        firmware.spare.send_numbers(0..3);
        firmware.order(Order::Trace(1));
        command("detach", "detached");
        assert!(!channel("rpmsg-raw", ECHO).exists());
        command("start", "attached");
        assert_eq!(reopen(firmware)[..3], [0, round, round]);
        firmware.order(Order::HearRestart);
        // What was unread is gone, and counted.
        assert_eq!(firmware.order(Order::Drain), [0, 3 * round, 0, 0]);
    }
    // The core has run throughout.
    assert_eq!(table::debugfs("trace0"), "boot 0\nline 0\nline 0\n");
    traffic::every_length_passes(firmware);
}
