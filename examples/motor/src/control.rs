//! The control core.

use embassy_futures::select::{Either3, select3};
use embassy_time::{Duration, Ticker};
use moc_hal::Interrupts;
use moc_kernel::Config;
use moc_services::{Error, Node, Plain, Reserve, WhenFull};

use crate::{Command, Log, Motor, Stop, Telemetry};

/// How much the speed can change in one turn of the loop.
const RAMP: u16 = 150;

/// Runs the motor, as firmware of this `version`.
pub async fn run(node: Node<impl Config, impl Interrupts>, version: u32) -> Result<(), Error> {
    let stop = node.receiver::<Stop>("stop")?;
    let commands = node.server::<Motor>()?;
    let telemetry = node.publisher::<Telemetry>("telemetry")?;
    let log = node.sender::<Log>("log", Reserve(4), WhenFull::Drop)?;
    // The first application does not know this channel, so its messages are dropped and counted.
    let wear = (version >= 2)
        .then(|| node.sender::<u16>("wear", Reserve(2), WhenFull::Drop))
        .transpose()?;

    let (mut state, mut target, mut history) =
        (Telemetry { speed: 0, is_braked: false }, 0, [0; 128]);
    let mut ticker = Ticker::every(Duration::from_millis(5));
    loop {
        // The first that is ready wins, so the order is the priority.
        match select3(stop.receive_async(), ticker.next(), commands.next_async()).await {
            Either3::First(stop) => {
                stop?;
                (state, target) = (Telemetry { speed: 0, is_braked: true }, 0);
            }
            Either3::Second(()) => {
                node.beat();
                state.speed = target
                    .clamp(state.speed.saturating_sub(RAMP), state.speed.saturating_add(RAMP));
                history.rotate_right(1);
                history[0] = state.speed;
                log.try_send(&Plain(history))?;
                wear.map_or(Ok(()), |wear| wear.try_send(&state.speed))?;
            }
            Either3::Third((Command::Speed(speed), caller)) => {
                (target, state.is_braked) = (speed, false);
                caller.reply(&state.speed);
            }
            Either3::Third((Command::ReadSensor, _caller)) => core::future::pending().await,
        }
        telemetry.publish(&state)?;
    }
}
