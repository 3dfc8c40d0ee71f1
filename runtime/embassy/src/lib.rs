//! Embassy's executor, and a driver for `embassy-time`, on every board of `moc-rt`.
//!
//! A program is a `#![no_std]`, `#![no_main]` binary that names an async function with [`main!`].
//! In this one, each core waits 10 ms and then passes a word to the next:
//!
//! ```
//! use embassy_executor::Spawner;
//! use embassy_time::Timer;
//! use moc_kernel::{Error, Standard, Tag};
//!
//! # #[cfg(any())] // Only the tool can start that `main`, so the test calls `run` as a lone rank.
//! moc_embassy::main!(run, config = Standard<2>);
//!
//! async fn run(world: &'static moc_rt::World<Standard<2>>, _: Spawner) -> Result<(), Error> {
//!     let (tag, mut word) = (Tag::new(0), [0u32]);
//!     Timer::after_millis(10).await;
//!     world.send_async(world.neighbour(1), tag, &[42u32]).await?;
//!     world.receive_async(world.neighbour(-1), tag, &mut word).await?;
//!     assert_eq!(word, [42]);
//!     Ok(())
//! }
//! # #[embassy_executor::task]
//! # async fn task(world: &'static moc_rt::World<Standard<2>>, spawner: Spawner) {
//! #     run(world, spawner).await.unwrap();
//! #     moc_rt::exit(0)
//! # }
//! # fn main() {
//! #     let world = moc_rt::start!(Standard<2>);
//! #     moc_embassy::run(world, |spawner| spawner.spawn(task(world, spawner).unwrap()))
//! # }
//! ```
//!
//! When all tasks wait, the core sleeps until a peer wakes it or a timer is due. Firmware that has
//! the Embassy HAL of its own chip does not need this crate.
#![no_std]

#[allow(unsafe_code)]
mod executor;
#[allow(unsafe_code)]
mod time;

pub use executor::run;
pub use time::wake_soon;

/// Makes an async function the program, as `moc_rt::main!` does a plain one. The rank ends when it
/// returns.
///
/// It takes a `&'static moc_rt::World<Config>` and a `Spawner` for further tasks, and the package
/// has to depend on `embassy-executor`.
#[macro_export]
macro_rules! main {
    ($run:expr, config = $config:ty $(,)?) => {
        const _: () = {
            use ::embassy_executor::Spawner;
            use $crate::__private as rt;

            #[::embassy_executor::task]
            async fn __moc_task(world: &'static rt::World<$config>, spawner: Spawner) {
                rt::exit(rt::Outcome::status($run(world, spawner).await))
            }

            fn __moc_run(world: &'static rt::World<$config>) {
                $crate::run(world, |spawner| {
                    __moc_task(world, spawner).into_iter().for_each(|task| spawner.spawn(task))
                })
            }

            rt::main!(__moc_run, config = $config);
        };
    };
}

#[doc(hidden)]
pub use moc_rt as __private;
