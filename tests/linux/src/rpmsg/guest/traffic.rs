//! Messages and streams.

use std::io::Write;
use std::thread;

use beside_linux::rpmsg::Style::*;
use beside_linux::rpmsg::{BLOCKING_TTY, BUFFERS, LONGEST, Order, Style, TTY, pattern};
use rustix::io::Errno;

use crate::devices::{Device, Firmware, channel, eventually, names_in, shell};

pub fn exchange(firmware: &Firmware, style: Style) {
    let message = |len, is_to_linux| pattern(len, is_to_linux).collect::<Vec<_>>();
    firmware.begin(Order::Exchange(style));
    thread::scope(|scope| {
        scope.spawn(|| (0..=LONGEST).for_each(|len| firmware.spare.send(&message(len, false))));
        for len in 0..=LONGEST {
            assert_eq!(firmware.spare.receive(), message(len, true), "{style:?}");
        }
    });
    assert_eq!(firmware.finish(), [497, 497, 0, 0], "{style:?}");
}

pub fn every_length_passes(firmware: &mut Firmware) {
    for style in [Blocking, Try, Async, BlockingInPlace, TryInPlace, AsyncInPlace] {
        exchange(firmware, style);
    }
}

pub fn too_long_is_refused(firmware: &mut Firmware) {
    let refusal = (&firmware.echo.0).write(&[0; LONGEST + 1]).unwrap_err();
    assert_eq!(Errno::from_io_error(&refusal), Some(Errno::MSGSIZE));
    assert_eq!(firmware.order(Order::Overfill), [496, 496, 0, 0]);
}

pub fn typed_are_as_in_c(firmware: &mut Firmware) {
    firmware.begin(Order::Double);
    for _ in 0..2 {
        firmware.spare.send(&[1, 2, 3, 4, 5, 6, 0xfd, 0xff]);
        assert_eq!(firmware.spare.receive(), [2, 4, 6, 8, 10, 12, 0xfa, 0xff]);
    }
    firmware.spare.send(&[0; 7]);
    assert_eq!(firmware.finish()[0], 7);
}

/// Writes `len` bytes to the terminal at `address`, while it reads them back inverted.
pub fn stream(address: u32, len: usize) {
    let folder = channel("rpmsg-tty", address).join("tty");
    let tty = Device::listed_in(&folder);
    shell(&format!("stty -F /dev/{} raw -echo", names_in(folder).next().unwrap()));
    let (bytes, mut back) = (pattern(len, false).collect::<Vec<_>>(), Vec::new());
    thread::scope(|scope| {
        scope.spawn(|| {
            let mut rest = &bytes[..];
            while !rest.is_empty() {
                // This driver does not wait for a buffer.
                rest = &rest[eventually(|| match (&tty.0).write(rest) {
                    Err(error) if Errno::from_io_error(&error) == Some(Errno::NOMEM) => None,
                    written => Some(written.unwrap()),
                })..];
            }
        });
        while back.len() < len {
            back.extend(tty.receive().iter().map(|byte| !byte));
        }
    });
    assert!(back == bytes, "the stream differs");
}

pub fn tty_is_a_stream(firmware: &mut Firmware) {
    stream(TTY, 256 << 10);
    firmware.begin(Order::Stream(100_001));
    stream(BLOCKING_TTY, 100_001);
    firmware.finish();
}

pub fn flood_is_counted(firmware: &mut Firmware) {
    const FLOOD: u32 = 200;
    let before = firmware.order(Order::Drain)[1];
    thread::scope(|scope| {
        scope.spawn(|| firmware.spare.send_numbers(0..FLOOD));
        firmware.assert_echoes(50);
    });
    firmware.assert_echoes(1);
    let [lost, dropped, first, count] = firmware.order(Order::Drain);
    // It keeps the newest, in all the buffers but those that the others have needed.
    assert!((BUFFERS - 2..BUFFERS).contains(&count), "it kept {count}");
    assert_eq!([lost, first, dropped - before], [FLOOD - count; 3]);
}

pub fn slow_reader_loses_nothing(firmware: &mut Firmware) {
    // Its messages hold every buffer for twice its grace, while the other endpoints wait.
    const COUNT: u32 = 50 + BUFFERS;
    let before = firmware.order(Order::Drain)[1];
    firmware.begin(Order::ReadSlowly(COUNT));
    firmware.spare.send_numbers(0..COUNT);
    assert_eq!(firmware.finish()[0], before);
}

pub fn is_relayed(firmware: &mut Firmware) {
    firmware.begin(Order::Relay(200));
    for batch in (0..200).step_by(4) {
        firmware.spare.send_numbers(batch..batch + 4);
        for number in batch..batch + 4 {
            assert_eq!(firmware.spare.receive(), (number * number).to_le_bytes());
        }
    }
    firmware.finish();
}
