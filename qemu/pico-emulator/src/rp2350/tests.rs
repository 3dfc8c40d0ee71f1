//! Machine code that `rp2350-emu` alone gets wrong.

use super::*;

const RAM: u32 = 0x2000_0000;
const HANDLER: u32 = 0x1000_0100;
const MAIN: u32 = 0x1000_0200;

/// Runs `main` on so many `cores` until all sleep, with `handler` for `svc`. Gives the first word
/// of RAM, whose address the code finds in `r4`.
fn result(cores: usize, main: &[u16], handler: &[u16]) -> u32 {
    const START: [u16; 2] = [0xf04f, 0x5400]; // mov.w r4, #0x20000000
    const END: [u16; 1] = [0xbf30]; // wfi
    let mut flash = (HANDLER | 1).to_le_bytes().repeat(64);
    flash.extend(handler.iter().flat_map(|half| half.to_le_bytes()));
    flash.resize(MAIN as usize - flash::BASE, 0);
    flash.extend([&START, main, &END, &[0; 2]].concat().into_iter().flat_map(u16::to_le_bytes));
    let mut bus = Bus::new();
    bus.load_flash(&flash);
    let mut cpus = [0, 1].map(|core| Cpu::new(core, &bus));
    cpus[..cores].iter_mut().for_each(|cpu| cpu.enter([flash::BASE as u32, RAM + 4096, MAIN]));
    for core in (0..cores).cycle().take(100_000) {
        if cpus[core].is_due() {
            cpus[core].step(&mut bus, None).unwrap();
            share_writes(&mut bus, &mut cpus, core);
        }
    }
    assert!(!cpus.iter().any(Cpu::is_awake), "the code did not come to its end");
    bus.word(RAM)
}

#[test]
fn acquiring_loads_and_releasing_stores_have_their_sizes_and_conditions() {
    let main: &[&[u16]] = &[
        &[0xf04f, 0x3001], // mov.w r0, #0x01010101
        &[0xe8c4, 0x0faf], // stl r0, [r4]
        &[0x2002],         // movs r0, #2
        &[0xe8c4, 0x0f9f], // stlh r0, [r4]
        &[0x2003],         // movs r0, #3
        &[0xe8c4, 0x0f8f], // stlb r0, [r4]
        &[0xe8d4, 0x5f8f], // ldab r5, [r4]
        &[0xe8d4, 0x0fdf], // ldaexh r0, [r4]
        &[0x4428],         // add r0, r5
        &[0xe8c4, 0x0fd1], // stlexh r1, r0, [r4]
        &[0x2900],         // cmp r1, #0
        &[0xbf0c],         // ite eq
        &[0xe8d4, 0x5faf], // ldaeq r5, [r4]
        &[0xe8d4, 0x5f9f], // ldahne r5, [r4]
        &[0x3501],         // adds r5, #1
        &[0x6025],         // str r5, [r4]
    ];
    assert_eq!(result(1, &main.concat(), &[]), 0x0101_0007);
}

#[test]
fn two_cores_that_count_in_one_word_lose_nothing() {
    let main: &[&[u16]] = &[
        &[0x25c8],         // movs r5, #200
        &[0xe8d4, 0x0fef], // 1: ldaex r0, [r4]
        &[0x3001],         // adds r0, #1
        &[0xe8c4, 0x0fe1], // stlex r1, r0, [r4]
        &[0x2900],         // cmp r1, #0
        &[0xd1f8],         // bne 1b
        &[0x3d01],         // subs r5, #1
        &[0xd1f6],         // bne 1b
    ];
    assert_eq!(result(2, &main.concat(), &[]), 400);
}

#[test]
fn a_handler_that_returns_on_a_condition_leaves_the_flags_as_they_were() {
    let main = [
        0x2507, // movs r5, #7
        0xdf00, // svc #0
        0xbf08, // it eq
        0x2501, // moveq r5, #1
        0x6025, // str r5, [r4]
    ];
    let handler = [
        0x4280, // cmp r0, r0
        0xbf08, // it eq
        0x4770, // bxeq lr
    ];
    assert_eq!(result(1, &main, &handler), 7);
}
