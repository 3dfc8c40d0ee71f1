//! The name service, and the endpoints that Linux makes.

use std::fs;

use beside_linux::rpmsg::{MANY, MANY_COUNT, Order, UNNAMED};
use rustix::io::Errno;

use crate::devices::{Device, Firmware, channel, eventually, names_in};
use crate::os::{Request, request};

const ANY: u32 = u32::MAX;

fn ctrl() -> Device {
    Device::named("rpmsg_ctrl0").unwrap()
}

/// Opens the device whose own address is `source`.
fn device_at(source: u32) -> Device {
    let is_it = |name: &String| {
        let address = fs::read_to_string(format!("/sys/class/rpmsg/{name}/src"));
        address.is_ok_and(|address| address.trim() == source.to_string())
    };
    eventually(|| Device::named(&names_in("/sys/class/rpmsg").find(is_it)?))
}

pub fn many_come_and_go(firmware: &mut Firmware) {
    firmware.begin(Order::Open);
    let devices: Vec<_> = (MANY..).take(MANY_COUNT).map(|at| (at, Device::raw(at))).collect();
    devices.iter().for_each(|(_, device)| device.send(b"who"));
    for (address, device) in &devices {
        assert_eq!(device.receive(), address.to_le_bytes());
    }
    devices.iter().for_each(|(_, device)| device.send(b"bye"));
    firmware.finish();
    for (address, device) in &devices {
        eventually(|| (!channel("rpmsg-raw", *address).exists()).then_some(()));
        assert_eq!(rustix::io::write(&device.0, b"late"), Err(Errno::PIPE));
    }
}

pub fn unnamed_are_answered(_: &mut Firmware) {
    let (ctrl, sources) = (ctrl(), [0x700, 0x701, 0x702]);
    let devices = sources.map(|source| {
        request(&ctrl.0, Request::CreateEndpoint, "own", source, UNNAMED);
        device_at(source)
    });
    devices.iter().for_each(|device| device.send(b"from"));
    for (device, source) in devices.iter().zip(sources) {
        assert_eq!(device.receive(), [*b"from", source.to_le_bytes()].concat());
        request(&device.0, Request::DestroyEndpoint, "", 0, 0);
    }
}

pub fn linuxs_is_found(firmware: &mut Firmware) {
    const SOURCE: u32 = 0x710;
    let ctrl = ctrl();
    firmware.begin(Order::Connect);
    assert_eq!(firmware.spare.receive(), b"listening");
    request(&ctrl.0, Request::CreateChannel, "rpmsg-raw", SOURCE, ANY);
    assert_eq!(device_at(SOURCE).receive(), b"hello");
    request(&ctrl.0, Request::ReleaseChannel, "rpmsg-raw", SOURCE, ANY);
    firmware.finish();
}
