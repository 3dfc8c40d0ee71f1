//! The firmware's endpoints, as Linux's devices.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use beside_linux::rpmsg::{CONTROL, ECHO, Order, SPARE};
use moc_services::Message;

use crate::os;

/// Far above what anything needs on a busy machine.
const PATIENCE: Duration = Duration::from_secs(60);

/// Repeats `attempt` until it gives something.
#[track_caller]
pub fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "it did not happen");
        thread::sleep(Duration::from_millis(5));
    }
}

/// The output of commands that have to succeed.
#[track_caller]
pub fn shell(commands: &str) -> String {
    let output = Command::new("sh").args(["-ec", commands]).output().unwrap();
    assert!(output.status.success(), "{commands}: {output:?}");
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// The names in a folder, of which there are none if it is missing.
pub fn names_in(folder: impl AsRef<Path>) -> impl Iterator<Item = String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().to_string_lossy().into_owned())
}

/// The folder of the channel that the firmware has announced at `address`.
pub fn channel(name: &str, address: u32) -> PathBuf {
    format!("/sys/bus/rpmsg/devices/virtio0.{name}.-1.{address}").into()
}

pub struct Device(pub File);

impl Device {
    /// Waits for a device to be listed in `folder`, and opens it. Its number depends on what is still open.
    #[track_caller]
    pub fn listed_in(folder: &Path) -> Self {
        eventually(|| Self::named(&names_in(folder).next()?))
    }

    pub fn named(name: &str) -> Option<Self> {
        File::options().read(true).write(true).open(Path::new("/dev").join(name)).ok().map(Self)
    }

    #[track_caller]
    pub fn raw(address: u32) -> Self {
        Self::listed_in(&channel("rpmsg-raw", address).join("rpmsg"))
    }

    #[track_caller]
    pub fn send(&self, message: &[u8]) {
        assert_eq!((&self.0).write(message).unwrap(), message.len());
    }

    #[track_caller]
    pub fn receive(&self) -> Vec<u8> {
        assert!(os::is_readable(&self.0, PATIENCE), "nothing came");
        let mut bytes = [0; 4096];
        let len = (&self.0).read(&mut bytes).unwrap();
        bytes[..len].to_vec()
    }

    pub fn send_numbers(&self, numbers: impl IntoIterator<Item = u32>) {
        numbers.into_iter().for_each(|number| self.send(&number.to_le_bytes()));
    }
}

/// The devices that every start of the firmware brings.
pub struct Firmware {
    pub control: Device,
    pub echo: Device,
    pub spare: Device,
}

impl Firmware {
    pub fn open() -> Self {
        Self { control: Device::raw(CONTROL), echo: Device::raw(ECHO), spare: Device::raw(SPARE) }
    }

    pub fn begin(&self, order: Order) {
        let mut bytes = [0; Order::LONGEST];
        let len = order.encode(&mut bytes).unwrap();
        self.control.send(&bytes[..len]);
    }

    /// Waits until the order that was begun has been carried out.
    #[track_caller]
    pub fn finish(&self) -> [u32; 4] {
        let answer = self.control.receive();
        let words = answer.chunks(4).map(|word| u32::from_le_bytes(word.try_into().unwrap()));
        words.collect::<Vec<_>>().try_into().unwrap()
    }

    #[track_caller]
    pub fn order(&self, order: Order) -> [u32; 4] {
        self.begin(order);
        self.finish()
    }

    #[track_caller]
    pub fn assert_echoes(&self, count: u32) {
        for number in 0..count {
            self.echo.send_numbers([number]);
            assert_eq!(self.echo.receive(), number.to_le_bytes());
        }
    }
}
