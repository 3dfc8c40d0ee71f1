//! A worker that squares.
#![no_std]
#![no_main]

moc_rt::main!(
    |world| spawn::work(world, "squarer", |number| number * number),
    config = spawn::Config
);
