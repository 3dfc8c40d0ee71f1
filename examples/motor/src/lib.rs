//! A motor controller on two cores. [`app`] gives the orders and supervises, and [`control`] runs
//! the motor. This file is what they agree on, and `src/bin` makes each into an image.
#![no_std]

pub mod app;
pub mod control;

use moc_services::{Message, Plain, Services, endpoint};

moc_kernel::config! {
    /// The settings of the first firmware.
    pub struct V1: Services<2> { APP_VERSION: 1, ANNEX: 4096 }
}
moc_kernel::config! {
    /// Those of the second, which still works with the first.
    pub struct V2: V1 { APP_VERSION: 2, OLDEST_APP_VERSION: Some(1) }
}

/// What the motor is told.
#[derive(Message)]
pub enum Command {
    /// Turn at this many revolutions a minute.
    Speed(u16),
    /// Read a sensor that is broken, and never answers.
    ReadSensor,
}

endpoint! {
    /// The reply is the speed that the motor had.
    pub Motor: Command => u16
}

/// The latest value "telemetry".
#[derive(Clone, Message)]
pub struct Telemetry {
    /// Revolutions a minute.
    pub speed: u16,
    /// Whether an emergency stop holds, as it does until the next command.
    pub is_braked: bool,
}

/// A message on the channel "stop".
#[derive(Message)]
pub struct Stop;

/// A message on the channel "log": the speeds of the last turns of the control loop.
pub type Log = Plain<[u16; 128]>;
