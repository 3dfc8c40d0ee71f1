//! Long calls: each claim of the manual, on random chips.

use std::cell::{Cell, RefCell};
use std::future::pending;
use std::pin::pin;
use std::task::{Context, Waker};

use moc_faults::{World, chip, pattern, run, run_tasks, ticks};
use moc_services::{CallError, Error, LongServer, Message, Node, long_endpoint};
use moc_sim::{Fault, Random, When};

use crate::services::{Roomy, idle_until, in_stages, restart};
use crate::{NEVER, core, rank};

#[derive(Message)]
struct Table<'a> {
    name: &'a str,
    bytes: &'a [u8],
}

long_endpoint!(Upload: Table<'_> => u16);
long_endpoint!(Reverse: &[u8] => &[u8], piece = 64);

fn why(failed: CallError) -> (Error, bool) {
    (failed.error, failed.may_have_run)
}

fn reversed(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().rev().copied().collect()
}

/// Serves one call, and gives the result of its reply.
fn reverse(server: &mut LongServer<'_, Reverse>) -> Result<(), Error> {
    let (request, responder) = server.next(NEVER).unwrap();
    responder.reply(&&reversed(request)[..], NEVER)
}

fn call(world: &World<Roomy>, len: usize, room: usize) -> Result<(), (Error, bool)> {
    let (client, request) = (Node::new(world).long_client::<Reverse>().unwrap(), pattern(len, len));
    let mut buffer = vec![0; room];
    let reply = client.call_into(&&request[..], &mut buffer, NEVER).map_err(why)?;
    assert!(reply == reversed(&request), "the reply to {len} bytes is wrong");
    Ok(())
}

#[test]
fn a_call_of_40_kb_succeeds_or_fails_whole_under_restarts_and_dropped_futures() {
    const LEN: usize = 40_000;
    const CALLS: u16 = 8;
    let (succeeded, failed) = (Cell::new(0), Cell::new(0));
    for seed in 0..8 {
        // For each call, whether it has run. False says that it never may.
        let (runs, next) = (RefCell::new([None; CALLS as usize + 1]), Cell::new(0));
        let note = |number: u16, has_run| {
            assert_eq!(runs.borrow_mut()[usize::from(number)].replace(has_run), None, "{number}");
        };
        run::<Roomy>(&chip::<Roomy>(seed, 2), seed, |world, me| {
            let (node, core) = (Node::new(world), core(world));
            if me == 1 {
                let mut buffer = vec![0; LEN + 16];
                let mut server = node.long_server::<Upload>(&mut buffer).unwrap();
                loop {
                    let (table, responder) = server.next(NEVER).unwrap();
                    let number = table.name.parse().unwrap();
                    assert!(table.bytes == pattern(usize::from(number), LEN));
                    note(number, true);
                    responder.try_reply(&number).unwrap();
                    if number == CALLS {
                        return;
                    }
                }
            }
            let client = node.long_client::<Upload>().unwrap();
            while next.get() <= CALLS {
                let number = next.replace(next.get() + 1);
                let mut random = Random::new(seed << 8 | u64::from(number));
                let (name, bytes) = (number.to_string(), pattern(number.into(), LEN));
                let (table, mut polls) = (Table { name: &name, bytes: &bytes }, usize::MAX);
                let steps = When::Steps(random.below(12_000) as u64);
                match random.below(4) {
                    _ if number == CALLS => {
                        core.call_off_faults();
                        idle_until(world, core.elapsed() + 20_000);
                    }
                    0 => polls = 1 + random.below(120),
                    1 => core.inject(0, steps, Fault::RESTART),
                    2 => core.inject(1, steps, Fault::RESTART),
                    _ => {}
                }
                let upload = async {
                    match client.call_async(&table, pending()).await.map_err(why) {
                        Ok(reply) => {
                            assert_eq!(reply, number);
                            succeeded.set(succeeded.get() + 1);
                        }
                        Err((error, may_have_run)) => {
                            assert!(error == Error::Restarted { peer: rank(1) } && number != CALLS);
                            failed.set(failed.get() + 1);
                            if !may_have_run {
                                note(number, false);
                            }
                        }
                    }
                };
                run_tasks(core, vec![(Box::pin(upload), polls)], NEVER);
            }
        });
    }
    assert!(succeeded.get() > 16 && failed.get() > 4, "{succeeded:?} and {failed:?}");
}

#[test]
fn the_long_calls_of_two_ranks_each_get_their_own_reply() {
    const LENS: [usize; 7] = [0, 58, 59, 60, 119, 700, 998];
    in_stages(3, |world, node, me, _| {
        if me != 0 {
            return LENS.into_iter().for_each(|len| call(world, len + me - 1, 1010).unwrap());
        }
        let mut buffer = [0; 1010];
        let mut server = node.long_server(&mut buffer).unwrap();
        (0..2 * LENS.len()).for_each(|_| reverse(&mut server).unwrap());
    });
}

#[test]
fn a_long_call_that_fails_says_why_and_whether_it_may_have_run() {
    in_stages(2, |world, node, me, _| {
        let peer = rank(1 - me);
        if me == 0 {
            assert_eq!(call(world, 299, 300), Err((Error::TooLong, false)));
            assert_eq!(call(world, 298, 299), Err((Error::TooLong, true)));
            (0..3).for_each(|_| {
                assert_eq!(call(world, 200, 300), Err((Error::Unanswered { peer }, true)))
            });
            assert_eq!(call(world, 298, 300), Ok(()));
            return assert_eq!(call(world, 200, 300), Err((Error::Restarted { peer }, true)));
        }
        if core(world).restarts() != 0 {
            return;
        }
        let mut buffer = [0; 300];
        let mut server = node.long_server::<Reverse>(&mut buffer).unwrap();
        assert_eq!(node.long_server::<Reverse>(&mut []).err(), Some(Error::Redeclared));
        assert_eq!(reverse(&mut server), Err(Error::Gone { peer }));
        drop(server.next(NEVER).unwrap());
        let (request, responder) = server.next(NEVER).unwrap();
        assert_eq!(responder.try_reply(&request), Err(Error::TooLong));
        // This reply is dropped after its first piece.
        let (request, responder) = server.next(NEVER).unwrap();
        run_tasks(
            core(world),
            vec![(Box::pin(async { _ = responder.reply_async(&request).await }), 1)],
            NEVER,
        );
        reverse(&mut server).unwrap();
        let _taken = server.next(NEVER).unwrap();
        restart(world);
    });
}

#[test]
fn a_caller_that_is_lost_in_the_middle_of_a_request_or_a_reply_holds_up_no_other() {
    for (is_answered, is_dropped) in [(false, false), (false, true), (true, false), (true, true)] {
        in_stages(3, |world, node, me, stage| match (me, core(world).restarts()) {
            (0, _) => {
                let mut buffer = [0; 1000];
                let mut server = node.long_server::<Reverse>(&mut buffer).unwrap();
                if is_answered {
                    let (request, responder) = server.next(NEVER).unwrap();
                    stage.advance();
                    assert_eq!(
                        responder.reply(&request, NEVER),
                        Err(Error::Gone { peer: rank(1) })
                    );
                }
                reverse(&mut server).unwrap();
            }
            (1, 0) => {
                let (client, request) = (node.long_client::<Reverse>().unwrap(), &[7; 998][..]);
                let (mut buffer, mut task) = ([0; 1000], Context::from_waker(Waker::noop()));
                idle_until(world, 60_000);
                let mut call = pin!(client.call_into_async(&request, &mut buffer, pending()));
                while !stage.is_at(1) {
                    assert!(call.as_mut().poll(&mut task).is_pending());
                    idle_until(world, core(world).elapsed() + 5_000);
                    if !is_answered {
                        stage.advance();
                    }
                }
                idle_until(world, core(world).elapsed() + 20_000);
                if !is_dropped {
                    restart(world);
                }
            }
            (1, _) => {}
            _ => {
                stage.wait_for(world, 1);
                call(world, 200, 300).unwrap();
            }
        });
    }
}

#[test]
fn a_long_call_that_times_out_before_its_last_piece_is_taken_never_runs() {
    in_stages(2, |world, node, me, stage| {
        if me == 0 {
            let client = node.long_client::<Reverse>().unwrap();
            idle_until(world, 60_000);
            for len in [10, 200] {
                let failed =
                    client.call_into(&&vec![0; len][..], &mut [], ticks(world, 3_000)).err();
                assert_eq!(failed.map(why), Some((Error::TimedOut, false)));
            }
            stage.advance();
            return call(world, 100, 200).unwrap();
        }
        let mut buffer = [0; 300];
        let mut server = node.long_server(&mut buffer).unwrap();
        stage.wait_for(world, 1);
        reverse(&mut server).unwrap();
    });
}

#[test]
fn a_long_call_that_has_overtaken_a_future_that_is_not_polled_goes_on_to_its_end() {
    in_stages(2, |world, node, me, stage| {
        if me == 1 {
            let mut buffer = [0; 300];
            // It must not announce before it has declared.
            while !stage.is_at(1) {
                core(world).pause(2_000);
            }
            return reverse(&mut node.long_server(&mut buffer).unwrap()).unwrap();
        }
        let (client, request) = (node.long_client::<Reverse>().unwrap(), &[7; 200][..]);
        let mut neglected = pin!(client.call_into_async(&request, &mut [], pending()));
        assert!(neglected.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        stage.advance();
        let call = async {
            let mut buffer = [0; 300];
            assert_eq!(client.call_into_async(&request, &mut buffer, pending()).await, Ok(request));
        };
        run_tasks(core(world), vec![(Box::pin(call), usize::MAX)], NEVER);
    });
}
