//! Typed messages, and one sleep for RPMsg and MOC.

use std::time::Duration;

use embassy_futures::block_on;
use moc_hal::Clock;
use moc_rpmsg::{Deadline, Device, Error, Host, LiteConfig};
use moc_services::heapless::String;
use moc_services::{Message, Node, Ready, Reserve, Services, WhenFull};

use crate::rig::{Chip, FOUR, Kind, facing, take};

#[derive(Message, Debug, PartialEq)]
enum Command {
    Stop,
    Say(String<100>),
}

#[derive(Message, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Sample {
    millivolts: u16,
    channel: u16,
}

#[test]
fn a_typed_message_is_postcard_or_the_bytes_of_a_c_struct_and_nothing_else_passes_for_one() {
    let chip = Chip::new(FOUR, 4);
    let (host, device) = (chip.host(), chip.device());
    let ends = facing(&host, &device, 1);
    let (commands, samples) = (ends.1.typed::<Command>(), ends.1.typed::<Sample>());
    let (say, sample) =
        (Command::Say("hi".try_into().unwrap()), Sample { millivolts: 0x102, channel: 3 });
    assert_eq!(
        (commands.send(&say, Deadline::NEVER), block_on(samples.send_async(&sample))),
        (Ok(()), Ok(()))
    );
    assert_eq!(
        [take(ends.0), take(ends.0)],
        [Ok(Some(b"\x01\x02hi".into())), Ok(Some(vec![2, 1, 3, 0]))]
    );

    assert_eq!((commands.try_receive(), commands.is_ready()), (Ok(None), false));
    assert_eq!(
        (ends.0.typed().try_send(&Command::Stop), ends.0.typed().try_send(&sample)),
        (Ok(()), Ok(()))
    );
    assert!(commands.is_ready());
    assert_eq!(
        (block_on(commands.receive_async()), samples.receive(Deadline::NEVER)),
        (Ok(Command::Stop), Ok(sample))
    );
    for len in [3, 5, 100] {
        ends.0.try_send(&vec![0; len]).unwrap();
        assert_eq!(samples.try_receive(), Err(Error::Malformed { len: len as u32 }));
    }
}

#[test]
fn a_select_sleeps_for_an_endpoint_and_a_channel_at_once() {
    let kind = Kind::Lite(LiteConfig::MCU);
    let len = kind.bytes(2);
    let base = vec![0u128; len / 16].leak().as_mut_ptr().expose_provenance();
    moc_host::run_threads_with::<Services<3>, _>(3, move |world| {
        let (hal, node) = (world.kernel().hal(), Node::new(world));
        let soon = || hal.after(Duration::from_secs(60));
        // SAFETY: the memory is leaked, and each thread stands for a core.
        let layout = |is_host| unsafe { kind.at(base, len, is_host) };
        match world.rank().index() {
            0 => {
                let host = Host::<_, 1>::new(hal, layout(true), [1; 2]).unwrap();
                let end = host.connect("it").unwrap().typed::<u32>();
                for number in 0..200 {
                    assert_eq!(
                        (end.send(&number, soon()), end.receive(soon())),
                        (Ok(()), Ok(number + 1))
                    );
                }
            }
            1 => {
                let device = Device::<_, 1>::new(hal, layout(false), [0; 2]).unwrap();
                let end = device.announce("it").unwrap().typed::<u32>();
                let down = node.sender::<u32>("down", Reserve(1), WhenFull::Wait).unwrap();
                let up = node.receiver::<u32>("up").unwrap();
                for _ in 0..400 {
                    match node.select(&[&end, &up], soon()).unwrap() {
                        0 => down.send(&end.try_receive().unwrap().unwrap(), soon()).unwrap(),
                        _ => end.send(&up.try_receive().unwrap().unwrap(), soon()).unwrap(),
                    }
                }
            }
            _ => {
                let down = node.receiver::<u32>("down").unwrap();
                let up = node.sender::<u32>("up", Reserve(1), WhenFull::Wait).unwrap();
                (0..200)
                    .for_each(|_| up.send(&(down.receive(soon()).unwrap() + 1), soon()).unwrap());
                up.flush(soon()).unwrap();
            }
        }
    });
}
