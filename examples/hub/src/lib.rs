//! An audio and sensor hub on two cores. `hub-sensor` records and measures, and has no probe. `hub-app` uses
//! what it sends, and supervises it. This file is what they agree on.
#![no_std]

use moc_services::{Message, ServicesOnly, long_endpoint};

/// The samples of one frame on the channel "audio": 10 ms of stereo at 48 kHz.
pub const SAMPLES: usize = 960;
/// The bytes of a filter's table.
pub const TABLE: usize = 40_000;

moc_kernel::config! {
    /// The settings of both cores, with room for four frames.
    pub struct Config: ServicesOnly<2> { FRAMES: 4 * 2 * SAMPLES }
}

/// The latest value "climate".
#[derive(Clone, Copy, Message)]
#[repr(C)]
pub struct Climate {
    /// In hundredths of a degree.
    pub temperature: i16,
    /// In thousandths.
    pub humidity: u16,
}

/// An event of the stream "claps".
#[derive(Message)]
pub struct Clap {
    /// The number of the frame in which it was heard.
    pub frame: u32,
}

/// A filter for the microphones.
#[derive(Message)]
pub struct Filter<'a> {
    /// What the log calls it.
    pub name: &'a str,
    /// Its coefficients.
    pub table: &'a [u8],
}

long_endpoint! {
    /// The reply is the table's checksum.
    pub Upload: Filter<'_> => u32
}

/// A message on the channel "bugs", by which the application has the sensor core crash.
#[derive(Message)]
pub enum Bug {
    /// It reads a microphone that it does not have.
    NoSuchMicrophone(u8),
    /// It writes a register that the chip does not have.
    NoSuchRegister,
}

/// What the microphones pick up.
pub fn sample(frame: u32, index: usize) -> i16 {
    (frame as i16).wrapping_add((index as i16).wrapping_mul(31))
}

/// A sum that depends on the order of the bytes.
pub fn checksum(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0, |sum: u32, &byte| sum.wrapping_mul(31).wrapping_add(byte.into()))
}
