//! The sensor core's image.
#![no_std]
#![no_main]

use embassy_futures::select::{Either, select};
use embassy_time::{Duration, Ticker};
use hub::{Bug, Clap, Climate, Config, SAMPLES, TABLE, Upload, checksum, sample};
use moc_services::{Error, Node, Reserve, WhenSlow};

moc_embassy::main!(async |world, _| run(Node::new(world)).await, config = Config);

async fn run(node: Node<Config, moc_rt::Hal>) -> Result<(), Error> {
    let log = node.log_writer(512)?;
    moc_rt::forward_logs(move |part, is_last| log.write(part, is_last));
    defmt::info!("the sensor core is up, for time {}", moc_rt::boot_count() + 1);

    let audio = node.frame_sender::<i16>("audio", Reserve(4), SAMPLES)?;
    let climate = node.publisher("climate")?;
    let claps = node.stream("claps", Reserve(4), WhenSlow::Wait)?;
    let bugs = node.receiver::<Bug>("bugs")?;
    let mut buffer = [0; TABLE + 32];
    let mut uploads = node.long_server::<Upload>(&mut buffer)?;

    let record = async {
        let mut ticker = Ticker::every(Duration::from_millis(10));
        for number in 0.. {
            climate
                .publish(&Climate { temperature: 2150, humidity: 400 + (number % 100) as u16 })?;
            let mut frame = audio.reserve_async(SAMPLES).await?;
            frame.iter_mut().enumerate().for_each(|(at, it)| *it = sample(number, at));
            frame.send_async().await?;
            if number % 2 == 0 {
                claps.publish_async(&Clap { frame: number }).await?;
            }
            ticker.next().await;
        }
        Ok(())
    };
    let serve = async {
        loop {
            match select(bugs.receive_async(), uploads.next_async()).await {
                Either::First(bug) => provoke(bug?),
                Either::Second(call) => {
                    let (filter, caller) = call?;
                    defmt::info!(
                        "loaded the filter {=str}, of {} bytes",
                        filter.name,
                        filter.table.len()
                    );
                    caller.try_reply(&checksum(filter.table))?;
                }
            }
        }
    };
    let (Either::First(ended) | Either::Second(ended)) = select(record, serve).await;
    ended
}

fn provoke(bug: Bug) {
    match bug {
        Bug::NoSuchMicrophone(number) => {
            defmt::warn!("reading microphone {}", number);
            defmt::info!("its gain is {}", [12, 14][usize::from(number)]);
        }
        // SAFETY: nothing of the program's lies there, on any board, so it faults.
        #[allow(unsafe_code)]
        Bug::NoSuchRegister => unsafe { (0xffff_fff0 as *mut u32).write_volatile(1) },
    }
}
