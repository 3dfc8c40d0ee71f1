//! Rank 0's side of each order.

use core::array;
use core::cell::Cell;
use core::fmt::Write;
use core::future::poll_fn;
use core::pin::pin;

use beside_linux::rpmsg::*;
use embassy_futures::select::{Either4, select4};
use embassy_time::Timer;
use moc_rpmsg::{Deadline, Error};
use moc_rt::{Hal, World};
use moc_services::{Node, Plain};

use crate::chip::{self, Endpoint, Link, Settings, TRACE};
use crate::neighbour::Neighbour;
use crate::{exchange, services};

const RAW: &str = "rpmsg-raw";

struct Firmware<'a> {
    hal: &'static Hal,
    link: &'a Link,
    control: Endpoint<'a>,
    spare: Endpoint<'a>,
    neighbour: Neighbour,
    echo_restarts: Cell<u32>,
    polls: Cell<u32>,
}

pub async fn serve(link: &Link, world: &'static World<Settings>) -> Result<(), Error> {
    let this = Firmware {
        hal: world.kernel().hal(),
        link,
        control: link.announce_at(RAW, CONTROL)?,
        spare: link.announce_at(RAW, SPARE)?,
        neighbour: Neighbour::new(Node::new(world), "numbers", "squares"),
        echo_restarts: Cell::new(0),
        polls: Cell::new(0),
    };
    let (echo, unnamed) = (link.announce_at(RAW, ECHO)?, link.endpoint_at(UNNAMED)?);
    let (mut tty, others) = (link.announce_at("rpmsg-tty", TTY)?.stream(), Cell::new(0));
    this.trace(format_args!("boot {}", moc_rt::boot_count()));
    defmt::info!("boot {}", moc_rt::boot_count());

    let mut all = pin!(select4(
        services::repeat(&others, async || this.take_order().await),
        services::repeat(&this.echo_restarts, async || services::echo(echo).await),
        services::repeat(&others, async || services::echo_with_source(unnamed).await),
        services::repeat(&others, async || services::invert(&mut tty).await),
    ));
    let (Either4::First(end) | Either4::Second(end) | Either4::Third(end) | Either4::Fourth(end)) =
        poll_fn(|task| {
            this.polls.update(|count| count + 1);
            all.as_mut().poll(task)
        })
        .await;
    end
}

/// The limit with which a call has refused a message.
fn limit(result: Result<(), Error>) -> u32 {
    let Err(Error::TooLong { limit }) = result else { panic!("it gave {result:?}") };
    limit
}

impl Firmware<'_> {
    fn trace(&self, line: core::fmt::Arguments<'_>) {
        writeln!(TRACE.writer(self.hal), "{line}").expect("the buffer makes room");
    }

    async fn take_order(&self) -> Result<(), Error> {
        let order = self.control.typed::<Order>().receive_async().await?;
        let mut answer = [0; 4];
        if let Err(error) = self.carry_out(order, &mut answer).await {
            panic!("{order:?}: {error}");
        }
        self.control.typed().send_async(&Plain(answer)).await?;
        if let Order::Reboot = order {
            moc_rt::reboot();
        }
        Ok(())
    }

    async fn carry_out(&self, order: Order, answer: &mut [u32; 4]) -> Result<(), Error> {
        let Self { link, spare, .. } = *self;
        match order {
            Order::Status => {
                let (told, polls) = (self.echo_restarts.get(), self.polls.get());
                *answer = [moc_rt::boot_count(), link.restarts(), told, polls];
            }
            Order::Trace(lines) => {
                (0..lines).for_each(|line| self.trace(format_args!("line {line}")))
            }
            Order::Locate => answer[0] = chip::locate(spare).await?,
            Order::Open => self.serve_many().await?,
            Order::Exchange(style) => [answer[0], answer[1]] = exchange::run(spare, style).await?,
            Order::Overfill => {
                answer[0] = limit(spare.send(&[0; LONGEST + 1], Deadline::NEVER));
                answer[1] = limit(spare.draft(Deadline::NEVER)?.push(&[0; LONGEST + 1]));
            }
            Order::Double => answer[0] = self.double().await?,
            Order::Stream(len) => {
                let tty = link.announce_at("rpmsg-tty", BLOCKING_TTY)?;
                services::invert_blocking(tty, len as usize)?;
            }
            Order::Connect => self.greet().await?,
            Order::Drain => *answer = self.drain()?,
            Order::HearRestart => assert_eq!(spare.try_receive(&mut []), Err(Error::Restarted)),
            Order::ReadSlowly(count) => {
                for number in 0..count {
                    Timer::after_millis(40).await;
                    assert_eq!(spare.typed::<Plain<u32>>().receive_async().await?.0, number);
                }
                answer[0] = spare.dropped();
            }
            Order::Doze => {
                let (received, wakes) = chip::count_wakes(spare.receive_async(&mut [0; 4]));
                answer[0] = received.map(|_| wakes)?;
            }
            Order::Relay(count) => self.neighbour.relay(spare, count)?,
            Order::Reboot => {}
            Order::Crash => chip::reset(),
        }
        Ok(())
    }

    /// There are more names than buffers, so some announcements have to wait.
    async fn serve_many(&self) -> Result<(), Error> {
        let ends: [_; MANY_COUNT] =
            array::from_fn(|at| self.link.announce_at(RAW, MANY + at as u32));
        for end in ends {
            let end = end?;
            end.receive_async(&mut [0; 4]).await?;
            end.send_async(&end.address().to_le_bytes()).await?;
        }
        for end in ends {
            end?.receive_async(&mut [0; 4]).await?;
            end?.close();
            assert_eq!(end?.try_send(b"late"), Err(Error::Closed));
        }
        Ok(())
    }

    async fn double(&self) -> Result<u32, Error> {
        let samples = self.spare.typed::<Sample>();
        let double = |Sample { time, axes }| Sample { time: 2 * time, axes: axes.map(|it| 2 * it) };
        samples.send(&double(samples.receive(Deadline::NEVER)?), Deadline::NEVER)?;
        let second = loop {
            match samples.try_receive()? {
                Some(sample) => break sample,
                None => Timer::after_millis(1).await,
            }
        };
        samples.try_send(&double(second))?;
        match samples.receive_async().await {
            Err(Error::Malformed { len }) => Ok(len),
            other => other.map(|_| 0),
        }
    }

    /// Says on the spare endpoint when it listens for the name.
    async fn greet(&self) -> Result<(), Error> {
        let end = self.link.connect(RAW)?;
        self.spare.send_async(b"listening").await?;
        end.send_async(b"hello").await?;
        assert_eq!(end.receive_async(&mut []).await, Err(Error::Withdrawn));
        end.close();
        Ok(())
    }

    fn drain(&self) -> Result<[u32; 4], Error> {
        let (mut lost, mut first, mut count) = (0, None, 0);
        loop {
            match self.spare.typed::<Plain<u32>>().try_receive() {
                Err(Error::Lost { count }) if lost == 0 && first.is_none() => lost = count,
                Ok(Some(Plain(number))) => {
                    assert_eq!(number, *first.get_or_insert(number) + count);
                    count += 1;
                }
                end => return end.map(|_| [lost, self.spare.dropped(), first.unwrap_or(0), count]),
            }
        }
    }
}
