//! Rank 0's image.
#![no_std]
#![no_main]

use core::{cell::Cell, time::Duration};

use critical_section::{Mutex, with};
use moc_services::{Masked, Node, Sender};
use motor::{Stop, V1, app};

moc_embassy::main!(
    async |world, _| app::run(Node::new(world), moc_rt::Cores, &Board).await,
    config = V1
);

struct Board;

impl app::Board for Board {
    fn press_button(&self, stop: Masked<Sender<Stop>>) {
        static STOP: Mutex<Cell<Option<Masked<Sender<Stop>>>>> = Mutex::new(Cell::new(None));
        with(|section| STOP.borrow(section).set(Some(stop)));
        moc_rt::start_timer(Duration::from_millis(1), || {
            with(|section| STOP.borrow(section).get()).map(|stop| stop.try_send(&Stop));
            moc_rt::stop_timer();
        });
    }

    fn upgrade(&self) -> &[u8] {
        moc_services::find_image(moc_rt::images(), "control-v2", app::CONTROL).unwrap()
    }

    fn say(&self, news: &str) {
        defmt::info!("{=str}", news);
    }
}
