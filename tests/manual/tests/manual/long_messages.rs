use moc_faults::pattern;
use moc_sim::{Fault, When};

use crate::chips;

sample!(long_messages);

#[test]
fn a_table_is_stored_whole_or_refused() {
    for (seed, chip) in chips::<Services<2>>() {
        moc_faults::run(&chip, seed, |world: &World, me| {
            if me == 1 {
                let store = |name: &str, bytes: &[u8]| name == "gains" && bytes == pattern(1, 3000);
                return serve(world, &mut [0; 3016], store).unwrap();
            }
            assert_eq!(upload(world, &pattern(1, 3000)), Ok(true));
            assert_eq!(upload(world, &pattern(1, 3016)), Err(Error::TooLong));
            world.kernel().hal().inject(1, When::Steps(0), Fault::Halt);
        });
    }
}
