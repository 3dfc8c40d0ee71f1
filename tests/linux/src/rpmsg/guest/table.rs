//! The resource table, the trace buffer and the two views of memory.

use std::fs;

use beside_linux::rpmsg::Order;

use crate::devices::{Firmware, shell};

/// The buffers as the device tree places them, and how much higher the firmware sees them.
const BUFFERS_IN_LINUX: std::ops::Range<u32> = 0x5064_0000..0x5068_0000;
const SHIFT: u32 = 0x3000_0000;

pub fn debugfs(name: &str) -> String {
    fs::read_to_string(format!("/sys/kernel/debug/remoteproc/remoteproc0/{name}")).unwrap()
}

fn peek(address: u32) -> u32 {
    u32::from_str_radix(&shell(&format!("devmem {address:#x}")).trim()[2..], 16).unwrap()
}

pub fn is_taken(firmware: &mut Firmware) {
    assert_eq!(shell("cat /sys/class/remoteproc/remoteproc0/state"), "running\n");
    let table = debugfs("resource_table");
    for line in [
        "Entry 0 is of type trace",
        "Length 0x400 Bytes",
        "Entry 1 is of type vdev",
        "ID 7",
        "Guest features 0x1",
        "Status 0x7",
        "Number of buffers 16",
        "Device Address 0x80600000",
        "Device Address 0x80604000",
    ] {
        assert!(table.lines().any(|it| it.trim() == line), "{line:?} is not in\n{table}");
    }
    firmware.assert_echoes(100);
}

pub fn trace_is_shown(firmware: &mut Firmware) {
    firmware.order(Order::Trace(2));
    assert_eq!(debugfs("trace0"), "boot 0\nline 0\nline 1\n");
    firmware.order(Order::Trace(1000));
    let trace = debugfs("trace0");
    let first = 1000 - trace.lines().count();
    assert!(first < 960, "{trace}");
    assert_eq!(trace, (first..1000).map(|line| format!("line {line}\n")).collect::<String>());
}

pub fn addresses_are_translated(firmware: &mut Firmware) {
    const FIRST_DESCRIPTOR: u32 = 0x5060_4000;
    assert!(BUFFERS_IN_LINUX.contains(&peek(FIRST_DESCRIPTOR)));
    firmware.begin(Order::Locate);
    firmware.spare.send_numbers([0x600d_cafe]);
    let in_linux = firmware.finish()[0] - SHIFT;
    assert!(BUFFERS_IN_LINUX.contains(&in_linux));
    assert_eq!(peek(in_linux), 0x600d_cafe);
}
