//! A worker that doubles.
#![no_std]
#![no_main]

moc_rt::main!(|world| spawn::work(world, "doubler", |number| 2 * number), config = spawn::Config);
