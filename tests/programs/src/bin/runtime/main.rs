//! Exercises the runtime and the boards. With no argument it runs the checks that should pass;
//! an argument names a way to behave, or misbehave, that the tool's tests look at from outside.
#![no_std]
#![no_main]

#[allow(unsafe_code)]
mod checks;
#[allow(unsafe_code)]
mod faults;
#[cfg(moc_board = "sifive-u")]
#[allow(unsafe_code)]
mod pdma;

use moc_kernel::{Deadline, Error, Rank, Tag};
use moc_rt::World;

moc_rt::main!(run);

const TAG: Tag = Tag::new(1);

fn run(world: &'static World) -> Result<(), Error> {
    let me = world.rank().index();
    match moc_rt::args().next() {
        None => checks::all(world)?,
        Some("arguments") if me == 1 => {
            for argument in moc_rt::args().skip(1) {
                defmt::println!("<{}>", argument);
            }
        }
        Some("reboot") => {
            #[cfg(moc_board = "sifive-u")]
            pdma::a_reboot_recovers_a_failed_channel(world);
            checks::a_reboot_gives_fresh_statics();
        }
        Some("copy") => {
            let mut buffer = [0; 700];
            while let count @ 1.. = moc_rt::read_stdin(&mut buffer) {
                moc_rt::write_stdout(&buffer[..count]);
            }
        }
        Some("lines") => {
            for _ in 0..300 {
                moc_rt::write_stdout(&[b'a' + me as u8]);
            }
            moc_rt::write_stdout(b"\n");
        }
        Some("large") => large(world)?,
        Some("unreceived") => {
            world.barrier(Deadline::NEVER)?;
            if me == 1 {
                world.send_buffered(Rank::new(0), TAG, &[0u8; 1024], Deadline::NEVER)?;
            }
        }
        Some(fault) if me == 1 => faults::commit(world, fault)?,
        Some("arguments" | "hang" | "exit") => {}
        Some(_) => faults::hang(world),
    }
    Ok(())
}

/// Rank 0 sends 64 KiB to rank 1.
#[inline(never)]
fn large(world: &World) -> Result<(), Error> {
    let word = |at: usize| (at as u32).wrapping_mul(2_654_435_761);
    let mut words = [0u32; 16 * 1024];
    if world.rank() == Rank::new(0) {
        words.iter_mut().enumerate().for_each(|(at, place)| *place = word(at));
        world.send(Rank::new(1), TAG, &words, Deadline::NEVER)?;
    } else if world.rank() == Rank::new(1) {
        world.receive(Rank::new(0), TAG, &mut words, Deadline::NEVER)?;
        assert!(words.iter().enumerate().all(|(at, &got)| got == word(at)));
    }
    Ok(())
}
