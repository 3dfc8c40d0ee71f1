//! Embassy's executor, and a driver for `embassy-time`, on every board of `moc-rt`. When all tasks
//! wait the core sleeps, until a peer rings or a timer is due.
//!
//! Firmware that has the Embassy HAL of its own chip needs none of this.
#![no_std]

#[allow(unsafe_code)]
mod executor;
#[allow(unsafe_code)]
mod time;

#[doc(hidden)]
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
