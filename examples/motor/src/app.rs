//! The application core.

use core::cell::Cell;
use core::time::Duration;

use embassy_futures::select::{Either, select};
use embassy_time::{Delay, Timer};
use moc_hal::{Cores, Interrupts};
use moc_kernel::{Config, Rank};
use moc_services::{
    Client, Error, Event, Masked, Node, Reserve, Sender, Subscriber, Supervisor, WhenFull,
};

use crate::{Command, Log, Motor, Stop, Telemetry};

/// The rank of the control core.
pub const CONTROL: Rank = Rank::new(1);

/// What the application needs of its board.
pub trait Board {
    /// Has an interrupt send on `stop`, as the emergency button's would.
    fn press_button(&self, stop: Masked<Sender<Stop>>);
    /// The image of the second control firmware.
    fn upgrade(&self) -> &[u8];
    /// Tells the operator.
    fn say(&self, news: &str);
}

/// Puts the motor through its paces, whatever befalls the control core meanwhile.
pub async fn run(
    node: Node<impl Config, impl Interrupts>,
    cores: impl Cores,
    board: &impl Board,
) -> Result<(), Error> {
    let mut drive = Drive { motor: node.client()?, telemetry: node.subscriber("telemetry")? };
    let stop = node.sender::<Stop>("stop", Reserve(1), WhenFull::Refuse)?.for_handler();
    // Nobody reads this, and it holds nothing else up.
    node.receiver::<Log>("log")?;
    let (cores, version) = (node.supervisor(cores), Cell::new(0));

    let paces = async {
        loop {
            drive.turn_at(900).await?;
            board.press_button(stop);
            if drive.reaches(|motor| motor.is_braked && motor.speed == 0).await {
                break board.say("the emergency stop has braked the motor");
            }
        }
        while drive
            .motor
            .call_async(&Command::ReadSensor, Timer::after_secs(2))
            .await
            .is_err_and(|it| !it.may_have_run)
        {}
        drive.turn_at(600).await?;
        board.say("the motor turns again after the hang");

        while version.get() < 2 {
            if cores.spawn_async(CONTROL, board.upgrade(), &mut Delay).await.is_ok() {
                drive.turn_at(300).await?;
            }
            Timer::after_millis(5).await;
        }
        board.say("the second control firmware works with the first application");
        Ok(())
    };
    let Either::First(ended) = select(paces, supervise(node, &cores, &version, board)).await;
    let _ = cores.stop(CONTROL);
    ended
}

/// Resets the control core whenever it hangs, and notes its version.
async fn supervise(
    node: Node<impl Config, impl Interrupts>,
    cores: &Supervisor<impl Cores>,
    version: &Cell<u32>,
    board: &impl Board,
) -> ! {
    let mut peers = node
        .watch()
        .with_heartbeats(Duration::from_millis(100))
        .expecting(CONTROL, Duration::from_millis(500));
    loop {
        match peers.next_async(&mut Delay).await {
            Event::Up { version: theirs, .. } => version.set(theirs),
            Event::Silent { peer } | Event::Failed { peer, .. } => {
                board.say(if cores.reset_async(peer, &mut Delay).await.is_ok() {
                    "the control core hung, and is reset"
                } else {
                    "the control core cannot be reset"
                });
            }
            _ => {}
        }
    }
}

struct Drive {
    motor: Client<Motor>,
    telemetry: Subscriber<Telemetry>,
}

impl Drive {
    /// To set a speed twice does no harm, so the command is repeated until the motor has it.
    async fn turn_at(&mut self, speed: u16) -> Result<(), Error> {
        loop {
            match self
                .motor
                .call_async(&Command::Speed(speed), Timer::after_millis(200))
                .await
                .map_err(Error::from)
            {
                Ok(_) if self.reaches(|motor| motor.speed == speed).await => return Ok(()),
                Err(wrong @ (Error::Unknown | Error::Mismatch { .. })) => return Err(wrong),
                _ => Timer::after_millis(5).await,
            }
        }
    }

    /// Whether the telemetry soon shows this.
    async fn reaches(&mut self, goal: impl Fn(&Telemetry) -> bool) -> bool {
        let watch = async {
            while let Ok(reading) = self.telemetry.changed_async().await {
                if goal(&reading.value) {
                    return true;
                }
            }
            false
        };
        matches!(select(watch, Timer::after_millis(200)).await, Either::First(true))
    }
}
