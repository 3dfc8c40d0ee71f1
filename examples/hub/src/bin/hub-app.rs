//! The application core's image. It checks all that it gets, and has the sensor core crash twice.
#![no_std]
#![no_main]

use embassy_futures::join::join3;
use embassy_futures::select::{Either, select};
use embassy_time::{Delay, Timer};
use hub::{Bug, Clap, Climate, Config, Filter, SAMPLES, TABLE, Upload, checksum, sample};
use moc_services::{Error, Frame, FrameReceiver, Listener, Node, Reserve, WhenFull};

moc_embassy::main!(async |world, _| run(Node::new(world)).await, config = Config);

/// The frames that it takes of each boot of the sensor core.
const FRAMES: u32 = 20;

async fn run(node: Node<Config, moc_rt::Hal>) -> Result<(), Error> {
    let (logs, mut crashes, cores) =
        (node.log_reader()?, node.crashes(), node.supervisor(moc_rt::Cores));
    let (audio, mut climate) =
        (node.frame_receiver("audio")?, node.subscriber::<Climate>("climate")?);
    let (mut lights, mut counter) = (node.listener("claps")?, node.listener("claps")?);
    let (upload, bugs) =
        (node.long_client::<Upload>()?, node.sender("bugs", Reserve(1), WhenFull::Wait)?);
    let table: [u8; TABLE] = core::array::from_fn(|at| (at % 251) as u8);

    let work = async {
        for bug in [Some(Bug::NoSuchMicrophone(2)), Some(Bug::NoSuchRegister), None] {
            let filter = Filter { name: "speech", table: &table };
            assert_eq!(upload.call_async(&filter, Timer::after_secs(10)).await?, checksum(&table));
            let (last, first, second) =
                join3(listen(audio), hear(&mut lights), hear(&mut counter)).await;
            let (last, (), ()) = (last?, first?, second?);
            let Climate { temperature, humidity } = climate.latest()?.value;
            assert!(temperature == 2150 && (400..500).contains(&humidity));
            defmt::info!(
                "{} frames, {} claps for each listener, {} per mille",
                FRAMES,
                FRAMES / 2,
                humidity
            );

            let Some(bug) = bug else { break };
            bugs.send_async(&bug).await?;
            let crash = crashes.next_async().await;
            while logs.try_forward(moc_rt::print_log) {}
            defmt::error!("{}", crash);
            cores.reset_async(crash.peer, &mut Delay).await.expect("a core that has crashed stops");

            match bug {
                Bug::NoSuchMicrophone(_) => {
                    assert!(crash.cause.message().starts_with("index out of bounds"))
                }
                Bug::NoSuchRegister => {
                    assert!(crash.cause.registers().is_some_and(|it| it.pc != 0))
                }
            }
            // The report and the frame that is still held outlast the reset.
            climate.changed_async().await?;
            assert_eq!(node.last_crash(crash.peer).map(|it| it.cause), Some(crash.cause));
            assert!(is_whole(&last, FRAMES - 1));
        }
        Ok(())
    };
    let Either::Second(ended) = select(logs.forward_async(moc_rt::print_log), work).await;
    cores.stop_async(moc_kernel::Rank::new(1), &mut Delay).await.expect("the sensor core stops");
    ended
}

fn is_whole(frame: &[i16], number: u32) -> bool {
    frame.len() == SAMPLES && frame.iter().enumerate().all(|(at, &it)| it == sample(number, at))
}

/// Reads the frames where they are, and keeps each until the next has come. It gives the last.
async fn listen(audio: FrameReceiver<i16>) -> Result<Frame<i16>, Error> {
    let mut last = audio.receive_async().await?;
    for number in 1..FRAMES {
        let frame = audio.receive_async().await?;
        assert!(is_whole(&last, number - 1) && is_whole(&frame, number));
        last = frame;
    }
    Ok(last)
}

async fn hear(claps: &mut Listener<Clap>) -> Result<(), Error> {
    for frame in (0..FRAMES).step_by(2) {
        let clap = claps.next_async().await?;
        assert_eq!((clap.value.frame, clap.missed), (frame, 0));
    }
    Ok(())
}
