//! The services under restarts, resets, freezes, interrupts, busy tasks and dropped futures, and then
//! with no deadlines at all. One seed in four has the [`bulk`] of them too.
//!
//! A run has 2 to 4 ranks. `moc soak --services` numbers these seeds apart: its seed 5 is part of seed 40.
//!
//! | what happens | what the model checks |
//! |---|---|
//! | Ranks send, call and publish, also from handlers. | A message is whole, comes once and in order, and goes to no later boot. A call runs at most once, and never if its caller was told so. A value is whole, never older than the last, and not said to be older than it is. |
//! | A task loops round a future that is always ready. | Another task runs within nine laps. |
//! | Every rank but the first offers one channel and one endpoint. | A sender moves only when nothing is under way, and counts what it loses. Once all are up, every rank uses the lowest. |
//! | Rank 0 resets a peer, and at once sends to it or calls it. | Neither goes to the boot that was ended. |

mod bulk;
mod busy;
mod model;
mod providers;

use std::cell::{Cell, RefCell};
use std::future::pending;
use std::rc::Rc;

use moc_hal::{CoreError, Hal};
use moc_kernel::{Config, Deadline, Rank, Small, config};
use moc_services::{
    CallError, Client, Endpoint, Error, Event, Node, Publisher, Receiver, Reserve, Sender,
    SpawnError, Subscriber, Watch, WhenFull,
};
use moc_sim::{Core, Failure, Fault, Random, When};

use self::bulk::{Buffers, Bulk};
use self::model::{Boot, Model, Note, note};
use self::providers::Providers;
use super::Totals;
use crate::{Task, World, boot, chip, run_tasks, simulate, ticks};

config!(struct Manual: Small<4> { LINE: 32, ANNEX: 14336, FRAMES: 3072 });
config!(struct Relinking: Manual { RELINKS: true });

const NAMES: [&str; 4] = ["zero", "one", "two", "three"];
/// The channel of a rank's handler. That of its tasks to a rank has that rank's number.
const FROM_HANDLER: u32 = 9;
/// The tick until which faults strike, and how long the ranks get to link once the last has left that.
const STORM: u64 = 30_000;
const BULK_STORM: u64 = 120_000;
const LULL: u64 = 15_000;
/// A value or a call from this number on is one of the calm.
const LAST: u32 = 1 << 16;
const LAST_CALLS: u32 = 3;

struct Invert<const RANK: usize>;

impl<const RANK: usize> Endpoint for Invert<RANK> {
    type Request = Note;
    type Reply = Note;
    const NAME: &str = NAMES[RANK];
    const CALLS: usize = 2;
}

/// Runs one seed.
pub fn run(seed: u64) -> Result<Totals, Failure> {
    if seed.is_multiple_of(3) { run_with::<Manual>(seed) } else { run_with::<Relinking>(seed) }
}

fn run_with<C: Config>(seed: u64) -> Result<Totals, Failure> {
    let mut random = Random::new(seed ^ 0x5e21);
    let ranks = random.pick(&[2, 2, 2, 3, 4]);
    let mut chip = chip::<C>(seed, ranks);
    chip.cores.iter_mut().for_each(|core| core.keeps_window = !random.one_in(4));
    let model = Rc::new(RefCell::new(Model::default()));
    let report = simulate(&chip, seed, |core| {
        model.borrow_mut().boots[core.rank()] += 1;
        model.borrow_mut().left_storm[core.rank()] = None;
        boot::<C>(core, |world| match core.rank() {
            0 => Actor::new(world, &model, seed).act::<0>(),
            1 => Actor::new(world, &model, seed).act::<1>(),
            2 => Actor::new(world, &model, seed).act::<2>(),
            _ => Actor::new(world, &model, seed).act::<3>(),
        });
        model.borrow_mut().ended += 1;
        if model.borrow().ended == ranks {
            model.borrow().audit_losses();
        }
    });
    let model = model.borrow();
    let restarts = u64::from(model.boots.iter().sum::<u32>()) - ranks as u64;
    let (services, faults, steps) = (model.checked, report.faults, report.steps);
    report.failure.map_or(
        Ok(Totals { seeds: 1, services, faults, restarts, steps, ..Totals::default() }),
        Err,
    )
}

struct Actor<'a, C: Config> {
    world: &'static World<C>,
    core: Core,
    node: Node<C, Core>,
    me: Boot,
    model: &'a Rc<RefCell<Model>>,
    random: RefCell<Random>,
    senders: Vec<(Sender<Note>, Cell<u32>)>,
    receiver: Receiver<Note>,
    clients: (Client<Invert<0>>, Client<Invert<1>>, Client<Invert<2>>, Client<Invert<3>>),
    publisher: Publisher<Note>,
    subscribers: Vec<Subscriber<Note>>,
    providers: Providers<'a>,
    seed: u64,
    /// For calls and values.
    count: Cell<u32>,
}

impl<'a, C: Config> Actor<'a, C> {
    fn new(world: &'static World<C>, model: &'a Rc<RefCell<Model>>, seed: u64) -> Self {
        let (core, node) = (*world.kernel().hal(), Node::new(world));
        let me = (core.rank(), model.borrow().boots[core.rank()]);
        let mut random = Random::new(seed ^ (me.0 as u64) << 40 ^ u64::from(me.1) << 48);
        let names = &NAMES[..world.size()];
        let mut sender =
            |name| node.sender(name, Reserve(1 + random.below(3)), WhenFull::Wait).unwrap();
        let senders = names.iter().map(|name| (sender(name), Cell::new(0))).collect();
        Self {
            world,
            core,
            node,
            me,
            model,
            random: RefCell::new(random),
            senders,
            receiver: node.receiver(NAMES[me.0]).unwrap(),
            clients: (
                node.client().unwrap(),
                node.client().unwrap(),
                node.client().unwrap(),
                node.client().unwrap(),
            ),
            publisher: node.publisher(NAMES[me.0]).unwrap(),
            subscribers: names.iter().map(|name| node.subscriber(name).unwrap()).collect(),
            providers: Providers::new(node, me, model),
            seed,
            count: Cell::new(0),
        }
    }

    fn has_bulk(&self) -> bool {
        self.seed % 4 == 1
    }

    /// Whether the storm has so many ticks to go.
    fn has_left(&self, ticks: u64) -> bool {
        self.core.elapsed() + ticks < if self.has_bulk() { BULK_STORM } else { STORM }
    }

    fn below(&self, bound: usize) -> usize {
        self.random.borrow_mut().below(bound)
    }

    fn act<const RANK: usize>(self) {
        let (server, alarms) =
            (self.node.server::<Invert<RANK>>().unwrap(), self.node.receiver("alarm").unwrap());
        let answer = |request: Note| {
            self.model.borrow_mut().serve(request);
            request.map(|word| !word)
        };
        let mut watch = self.node.watch();
        let (mut buffers, ranks) = (Buffers::default(), self.senders.len());
        let mut bulk = self.has_bulk().then(|| {
            Bulk::new((self.node, self.core), (self.me, ranks), self.model, self.seed, &mut buffers)
        });
        self.start_handler(bulk.as_ref().map(|it| it.handler.clone()));
        // Its last boot may have ended with a peer parked.
        let parked = self.model.borrow().resetting.filter(|_| RANK == 0);
        parked.into_iter().for_each(|peer| _ = self.reset(peer));
        while self.has_left(0) {
            self.stir();
            let (peer, deadline) =
                (self.below(self.senders.len()), ticks(self.world, self.below(1_500) as u64));
            let calls = || (0..3).map(|_| Box::pin(self.call_async(peer, false)) as Task<'_>);
            let mut tasks: Vec<Task<'_>> = Vec::new();
            match self.below(if self.has_bulk() { 60 } else { 13 }) {
                13.. => bulk.iter_mut().for_each(|bulk| bulk.act(deadline)),
                0 => self.send(peer, |sender, note| sender.send(note, deadline)),
                1 => self.send(peer, Sender::try_send),
                2 => self.received(self.receiver.receive(deadline).ok()),
                3 => self.received(alarms.try_receive().unwrap()),
                4 => self.publish(self.next_count()),
                5 => self.subscribers[peer]
                    .clone()
                    .latest()
                    .into_iter()
                    .for_each(|it| _ = self.read(&it)),
                6 => server.serve(deadline, answer),
                7 => drop(server.try_next().map(|(request, _)| answer(request))),
                8..11 => self.providers.act(self.below(5), deadline),
                11 if self.below(3) == 0 => busy::run(self.world, self.below(busy::KINDS)),
                11 if RANK == 0 && peer != 0 && self.has_left(8_000) => {
                    self.use_after_reset(peer, deadline)
                }
                _ => {
                    tasks.extend(calls());
                    tasks.push(Box::pin(async { server.serve_async(async |it| answer(it)).await }));
                    tasks.push(Box::pin(async {
                        self.received(self.receiver.receive_async().await.ok())
                    }));
                }
            }
            run_tasks(
                self.core,
                tasks.into_iter().map(|task| (task, 1 + self.below(12))).collect(),
                deadline,
            );
            self.relink(&mut watch, ticks(self.world, 0));
        }
        self.core.call_off_faults();
        self.model.borrow_mut().left_storm[RANK] = Some(self.core.elapsed());
        let is_over = |left: &Option<u64>| left.is_some_and(|it| it + LULL <= self.core.elapsed());
        while !self.model.borrow().left_storm[..self.senders.len()].iter().all(is_over) {
            self.relink(&mut watch, ticks(self.world, 1_000));
        }
        self.relink(&mut watch, ticks(self.world, 0));
        self.providers.drain();
        let serve = async {
            for _ in 0..LAST_CALLS as usize * self.senders.len() {
                let (request, responder) = server.next_async().await;
                assert!(request[3] >= LAST, "a withdrawn call was taken");
                responder.reply(&answer(request));
            }
        };
        let mut tasks: Vec<Task<'_>> = vec![Box::pin(serve)];
        tasks.extend(bulk.iter_mut().flat_map(Bulk::last_tasks));
        self.finish(tasks);
    }

    /// Everything has to end by itself now, so a lost wake-up or a leaked slot is a deadlock.
    fn finish<'t>(&'t self, mut tasks: Vec<Task<'t>>) {
        tasks.extend(self.providers.last_tasks(self.senders.len()));
        for (peer, (sender, number)) in self.senders.iter().enumerate() {
            tasks
                .extend((0..LAST_CALLS).map(|_| Box::pin(self.call_async(peer, true)) as Task<'_>));
            tasks.push(Box::pin(async move {
                for number in number.get()..number.get() + 4 {
                    sender.send_async(&note(self.me, peer as u32, number)).await.unwrap();
                }
                sender.send_async(&note(self.me, LAST, 0)).await.unwrap();
            }));
            tasks.push(Box::pin(async move {
                let mut subscriber = self.subscribers[peer].clone();
                while self.read(&subscriber.changed_async().await.unwrap()) != LAST {}
            }));
        }
        tasks.push(Box::pin(async {
            let mut ends = 0;
            while ends < self.senders.len() {
                let found = self.receiver.receive_async().await.unwrap();
                if found[2] == LAST { ends += 1 } else { self.received(Some(found)) }
            }
        }));
        tasks.push(Box::pin(async { self.publish(LAST) }));
        run_tasks(
            self.core,
            tasks.into_iter().map(|task| (task, usize::MAX)).collect(),
            Deadline::NEVER,
        );
    }

    fn start_handler(&self, more: Option<Rc<dyn Fn()>>) {
        let alarm =
            self.node.sender::<Note>("alarm", Reserve(2), WhenFull::Refuse).unwrap().for_handler();
        let (me, number) = (self.me, Cell::new(0));
        // Every rank receives this name, so a sender may go from one to another.
        self.core.on_interrupt(move || {
            let sent = alarm.try_send(&note(me, FROM_HANDLER + number.get(), 0));
            number.set(number.get() + u32::from(sent.is_ok()));
            more.iter().for_each(|more| more());
        });
    }

    fn stir(&self) {
        let when = [When::Steps(self.below(400) as u64), When::Writes(self.below(12) as u64)]
            [self.below(2)];
        let (reset_after, boot_after) = (self.below(2) as u64 * 500, self.below(2) as u64 * 700);
        match self.below(if self.has_bulk() { 100 } else { 40 }) {
            0 if self.has_left(5_000) => {
                self.core.inject(self.me.0, when, Fault::Restart { reset_after, boot_after });
            }
            // This rank is held up in the middle of a look, while its peer starts anew or goes on.
            1..4 if self.has_left(8_000) => {
                let (steps, peer) = (self.below(60) as u64, self.below(self.senders.len()));
                self.core.inject(self.me.0, When::Steps(steps), Fault::Freeze { ticks: 3_000 });
                if self.below(2) == 0 {
                    self.core.inject(peer, When::Ticks(4 * steps + 50), Fault::RESTART);
                }
            }
            4..13 => self.core.inject(self.me.0, when, Fault::Interrupt),
            _ => {}
        }
    }

    /// Gives the boot that has been ended, or an earlier one.
    fn reset(&self, peer: usize) -> u32 {
        let ended = self.model.borrow().boots[peer];
        self.model.borrow_mut().resetting = Some(peer);
        let reset = self.node.supervisor(self.core).reset(Rank::new(peer as u8));
        // A fault may restart the core between its stop and its start.
        assert!(matches!(reset, Ok(()) | Err(SpawnError::Core(CoreError::Running))), "{reset:?}");
        let mut model = self.model.borrow_mut();
        model.resetting = None;
        if model.boots[peer] == ended {
            model.left_storm[peer] = None;
        }
        ended
    }

    /// Nothing that follows a reset may go to the boot that it has ended.
    fn use_after_reset(&self, peer: usize, deadline: Deadline) {
        let ended = self.reset(peer);
        let is_back = || self.model.borrow().boots[peer] > ended;
        if self.below(3) != 0 {
            let waits = self.below(2) == 0;
            return self.send(peer, |sender, note| {
                let sent = if waits { sender.send(note, deadline) } else { sender.try_send(note) };
                sent.inspect(|()| assert!(is_back(), "a message went to the boot that was reset"))
            });
        }
        let request = note(self.me, peer as u32, self.next_count());
        let result = match peer {
            1 => self.clients.1.call(&request, deadline),
            2 => self.clients.2.call(&request, deadline),
            _ => self.clients.3.call(&request, deadline),
        };
        let may_have_run = result.err().is_none_or(|failed| failed.may_have_run);
        assert!(is_back() || !may_have_run, "a call went to the boot that was reset");
        result.err().into_iter().for_each(|failed| assert_passing(failed.error));
        self.model.borrow_mut().end_call(request, result);
    }

    fn relink(&self, watch: &mut Watch<C, Core>, deadline: Deadline) {
        while let Ok(event) = watch.next(deadline) {
            match event {
                Event::Restarted { peer } if !C::RELINKS => {
                    self.world.kernel().acknowledge_restart(peer).unwrap()
                }
                Event::Up { .. } | Event::Restarted { .. } => {}
                event => panic!("nothing was done that explains {event:?}"),
            }
        }
    }

    fn next_count(&self) -> u32 {
        self.count.replace(self.count.get() + 1)
    }

    fn send(&self, peer: usize, send: impl FnOnce(&Sender<Note>, &Note) -> Result<(), Error>) {
        let (sender, number) = &self.senders[peer];
        let sent = note(self.me, peer as u32, number.get());
        match send(sender, &sent) {
            Ok(()) => {
                number.set(number.get() + 1);
                self.model.borrow_mut().accept(sent, peer);
            }
            Err(error) => assert_passing(error),
        }
    }

    fn received(&self, found: Option<Note>) {
        found.into_iter().for_each(|found| self.model.borrow_mut().receive(found, self.me));
    }

    fn publish(&self, number: u32) {
        self.model.borrow_mut().publish(self.me, number, self.core.elapsed());
        self.publisher.publish(&note(self.me, 0, number)).unwrap();
    }

    fn read(&self, reading: &moc_services::Reading<Note>) -> u32 {
        self.model.borrow_mut().read(reading, self.me, self.core.elapsed())
    }

    async fn call_async(&self, peer: usize, is_calm: bool) {
        let request =
            note(self.me, peer as u32, self.next_count() + if is_calm { LAST } else { 0 });
        let mut polls = 1 + self.below(6);
        let timeout = async {
            if is_calm {
                pending().await
            }
            std::future::poll_fn(|_| {
                polls -= 1;
                if polls == 0 { std::task::Poll::Ready(()) } else { std::task::Poll::Pending }
            })
            .await;
        };
        let result: Result<Note, CallError> = match peer {
            0 => self.clients.0.call_async(&request, timeout).await,
            1 => self.clients.1.call_async(&request, timeout).await,
            2 => self.clients.2.call_async(&request, timeout).await,
            _ => self.clients.3.call_async(&request, timeout).await,
        };
        if let Err(failed) = result {
            assert!(!is_calm, "{failed}");
            assert_passing(failed.error);
        }
        self.model.borrow_mut().end_call(request, result);
    }
}

/// Every name is offered with the right type, and no link is cut.
#[track_caller]
fn assert_passing(error: Error) {
    use Error::{Absent, Full, Restarted, TimedOut, Unanswered};
    assert!(
        matches!(error, Absent | Full | TimedOut | Restarted { .. } | Unanswered { .. }),
        "{error}"
    );
}
