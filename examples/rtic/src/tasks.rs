//! Each core samples at one priority, and gets the other's samples at a higher one, while its lowest
//! moves long messages. The kernel is not `Send`, so the compiler keeps it in `idle`, and the other
//! tasks get only the handles that may interrupt it.

#[rtic::app(device = rtic_tasks, peripherals = false, dispatchers = [SPARE])]
mod app {
    use core::mem::MaybeUninit;

    use moc_hal::SharedRam;
    use moc_kernel::{Deadline, Kernel, Tag};
    use moc_services::{Masked, Node, Publisher, Receiver, Reserve, Sender, Services, WhenFull};
    use rtic_tasks::Port;

    const SAMPLES: u32 = 200;
    const NEVER: Deadline = Deadline::NEVER;

    #[shared]
    struct Shared {
        to_peer: Option<Masked<Sender<u32>>>,
        from_peer: Option<Masked<Receiver<u32>>>,
        progress: Option<Masked<Publisher<u32>>>,
        received: u32,
    }

    #[local]
    struct Local {}

    #[init]
    fn init(context: init::Context) -> (Shared, Local) {
        let mut systick = context.core.SYST;
        systick.set_clock_source(cortex_m::peripheral::syst::SystClkSource::Core);
        systick.set_reload(20_000 - 1);
        systick.enable_interrupt();
        systick.enable_counter();
        if rtic_tasks::core() == 0 {
            rtic_tasks::start_core1();
        }
        (Shared { to_peer: None, from_peer: None, progress: None, received: 0 }, Local {})
    }

    /// A sample is taken here at once, whatever the kernel is doing.
    #[task(binds = MAILBOX, priority = 3, shared = [from_peer, received])]
    fn doorbell(context: doorbell::Context) {
        rtic_tasks::answer_doorbell();
        (context.shared.from_peer, context.shared.received).lock(|from_peer, received| {
            while let Some(sample) = from_peer.and_then(|it| it.try_receive().unwrap()) {
                assert_eq!(sample, core::mem::replace(received, sample + 1));
            }
        });
    }

    #[task(binds = SysTick, priority = 2, shared = [to_peer], local = [sent: u32 = 0])]
    fn sample(mut context: sample::Context) {
        let (to_peer, sent) = (context.shared.to_peer.lock(|it| *it), context.local.sent);
        if *sent < SAMPLES && to_peer.is_some_and(|it| it.try_send(sent).is_ok()) {
            *sent += 1;
        }
        // If the last report is still running, the next tick starts another.
        let _ = report::spawn();
    }

    #[task(priority = 1, shared = [progress, received])]
    async fn report(mut context: report::Context) {
        let received = context.shared.received.lock(|it| *it);
        if let Some(progress) = context.shared.progress.lock(|it| *it) {
            progress.publish(&received).unwrap();
        }
    }

    #[idle(
        shared = [to_peer, from_peer, progress],
        local = [kernel: MaybeUninit<Kernel<Services<2>, SharedRam<Port>>> = MaybeUninit::uninit()]
    )]
    fn idle(mut context: idle::Context) -> ! {
        // SAFETY: this runs once.
        let world = Kernel::start(context.local.kernel, unsafe { rtic_tasks::hal() }).unwrap();
        let (node, peer, names) = (Node::new(&world), world.neighbour(1), ["core 0", "core 1"]);
        let (ours, theirs) = (names[world.rank().index()], names[peer.index()]);
        let (receiver, publisher) = (node.receiver(ours).unwrap(), node.publisher(ours).unwrap());
        let sender = node.sender(theirs, Reserve(4), WhenFull::Refuse).unwrap();
        let mut taken = node.subscriber::<u32>(theirs).unwrap();
        context.shared.progress.lock(|it| *it = Some(publisher.for_handler()));
        context.shared.from_peer.lock(|it| *it = Some(receiver.for_handler()));
        world.barrier(NEVER).unwrap();
        context.shared.to_peer.lock(|it| *it = Some(sender.for_handler()));

        let (tag, mut rounds) = (Tag::new(0), 0);
        loop {
            let is_done = taken.latest().is_ok_and(|reading| reading.value == SAMPLES);
            let (out, mut back) = ([rounds << 1 | u32::from(is_done); 8192], [0u32; 8192]);
            world.send_receive((peer, tag), &out, (peer, tag), &mut back, NEVER).unwrap();
            assert!(back.iter().all(|&word| word == back[0]) && back[0] >> 1 == rounds);
            rounds += 1;
            if is_done && back[0] & 1 == 1 {
                break;
            }
        }
        if world.rank().index() == 0 {
            semihosting::println!(
                "{SAMPLES} samples passed each way, during {rounds} long messages"
            );
            semihosting::process::exit(0);
        }
        loop {
            cortex_m::asm::wfi();
        }
    }
}
