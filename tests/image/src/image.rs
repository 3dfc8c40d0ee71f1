//! Makes every kind of call with arguments that the compiler cannot know. On bare metal its panic
//! handler calls a function that does not exist, so it links only if nothing can panic.
//!
//! Collectives and futures are behind the feature `schedules`, since the compiler gives every
//! `async fn` a panic for being polled after its end. That image is searched for any other.
#![cfg_attr(target_os = "none", no_std, no_main)]
#![allow(unsafe_code)]

#[macro_use]
mod port;
mod rpmsg;

use core::hint::black_box;
use core::pin::pin;

use moc_kernel::list::{Gather, Scatter, Tile, TileMut};
use moc_kernel::{Communicator, Config, Kernel, Outbox, Rank, Small, Standard, Tag, op};
use moc_services::{Node, Plain, Services};

use self::port::{Port, unknown as any};

fn words() -> &'static [u32] {
    any()
}

fn room() -> &'static mut [u32] {
    any()
}

fn from() -> Option<Rank> {
    any()
}

fn tag() -> Option<Tag> {
    any()
}

fn point_to_point<C: Config>(world: &'static Communicator<C, Port>) {
    let kernel = world.kernel();
    keep! {
        world.send(any(), any(), words(), any());
        world.send_synchronous(any(), any(), words(), any());
        world.send_buffered(any(), any(), &Gather::new([words(), words()]), any());
        world.try_send(any(), any(), words());
        world.receive(from(), tag(), room(), any());
        world.try_receive(from(), tag(), &mut Scatter::new([room(), room()]));
        world.send_receive(any(), words(), (from(), tag()), room(), any());
        world.probe(from(), tag(), any());
        world.try_probe(from(), tag());
        Tile::new(words(), any(), any(), any()).map(|tile| world.try_send(any(), any(), &tile));
        TileMut::new(room(), any(), any(), any()).map(|mut tile| world.try_receive(from(), tag(), &mut tile));
        world.send_in_place(any(), any(), any(), any(), |draft| {
            draft.set_word(any(), any()).and(draft.write(any(), words()))
        });
        world.receive_in_place(from(), tag(), any(), |view| view.read(any(), room()).and(view.word(any())));
        world.scope(any(), |scope| {
            let (send, receive) = (scope.send(any(), any(), words())?, scope.receive(from(), tag(), room())?);
            send.cancel();
            black_box(receive.test());
            world.wait_any(&[&send], any()).and(world.wait_all(&[&receive], any()))?;
            Ok(receive.wait(any())?.1)
        });
        world.send_owned(any(), any(), room()).map(|request| request.wait(any()));
        world.receive_owned(from(), tag(), room()).map(drop);
        world.interrupt_sender(any::<&mut Outbox<C, 4>>()).map(|sender| sender.try_send(any(), any(), words()));
        (world.neighbour(any()), kernel.after(any()), kernel.progress(), kernel.flush(any()));
        (kernel.peer_state(any()), kernel.wait_for_peer(any(), any()));
        (kernel.declare_failed(any()), kernel.acknowledge_restart(any()));
    }
}

fn collectives<C: Config>(world: &Communicator<C, Port>) {
    keep! {
        world.barrier(any());
        world.broadcast(any(), room(), any());
        world.reduce(any(), words(), room(), op::sum, any());
        world.all_reduce(words(), room(), op::sum, any());
        world.reduce_scatter(words(), room(), any(), op::sum, any());
        world.scan(words(), room(), op::sum, any());
        world.exclusive_scan(words(), room(), op::sum, any());
        world.gather(any(), words(), room(), any());
        world.gather_varying(any(), words(), room(), any(), any());
        world.scatter(any(), words(), room(), any());
        world.scatter_varying(any(), words(), any(), room(), any());
        world.all_gather(words(), room(), any());
        world.all_gather_varying(words(), room(), any(), any());
        world.all_to_all(words(), room(), any());
        world.all_to_all_varying(words(), any(), room(), any(), any());
        (world.recover(any()), world.alone(), world.duplicate(any()));
        (world.split(any(), any(), any()), world.subgroup(any(), any(), any()));
    }
}

fn futures<C: Config>(world: &Communicator<C, Port>) {
    keep! {
        pin!(world.send_async(any(), any(), words())).poll(any());
        pin!(world.receive_async(from(), tag(), room())).poll(any());
        pin!(world.barrier_async()).poll(any());
        pin!(world.broadcast_async(any(), room())).poll(any());
        pin!(world.all_reduce_async(words(), room(), op::sum)).poll(any());
    }
}

fn everything<C: Config>() {
    if let Ok(world) = Kernel::<C, Port>::start(any(), Port) {
        black_box(&world);
        point_to_point::<C>(any());
        if cfg!(feature = "schedules") {
            collectives(&world);
            futures(&world);
        }
    }
}

/// With plain data, since an encoder is its user's own choice.
fn services() {
    type Words = Plain<[u32; 3]>;
    moc_services::endpoint!(Echo: Words => Words);
    let node = Node::new(any::<&Communicator<Services<5>, Port>>());
    let mut watch = node.watch().with_heartbeats(any()).expecting(any(), any());
    keep! {
        node.sender::<Words>(any(), any(), any()).map(|end| (end.send(any(), any()), end.for_handler().try_send(any()), end.unconfirmed()));
        node.receiver::<Words>(any()).map(|end| (end.receive(any()), end.try_receive(), node.select(&[&end], any())));
        node.client::<Echo>().map(|end| end.call(any(), any()));
        node.server::<Echo>().map(|end| (end.serve(any(), |words| words), end.try_next()));
        node.publisher::<Words>(any()).map(|end| end.publish(any()));
        node.subscriber::<Words>(any()).map(|mut end| (end.latest(), end.changed(any())));
        (node.beat(), watch.next(any()));
        node.supervisor(any::<&dyn moc_hal::Cores>()).spawn(any(), any());
        moc_services::find_image(any(), any(), any());
    }
}

fn bulk_services() {
    moc_kernel::config!(struct WithFrames: Services<5> { FRAMES: 4096 });
    moc_services::long_endpoint!(Echo: &[u8] => &[u8]);
    let node = Node::new(any::<&Communicator<WithFrames, Port>>());
    keep! {
        node.frame_sender::<i16>(any(), any(), any()).map(|end| (end.reserve(any(), any()).map(|it| it.send(any())), end.flush(any())));
        node.frame_receiver::<i16>(any()).map(|end| (end.receive(any()).map(|it| it.len()), end.try_receive()));
        node.long_sender::<&[u8]>(any(), any(), any()).map(|end| end.send(any(), any()));
        node.long_receiver::<&[u8]>(any(), any()).map(|mut end| black_box(end.receive(any())).is_ok());
        node.long_client::<Echo>().map(|end| end.call_into(any(), any(), any()));
        node.long_server::<Echo>(any()).map(|mut end| end.next(any()).map(|(it, caller)| caller.reply(&it, any())));
        node.stream::<Plain<u32>>(any(), any(), any()).map(|end| end.publish(any(), any()));
        node.listener::<Plain<u32>>(any()).map(|mut end| end.next(any()));
        node.log_writer(any()).map(|end| end.write(any(), any()));
        node.log_reader().map(|end| end.forward(any(), |_, frame, _| _ = black_box(frame)));
        (node.crashes().next(any()), node.last_crash(any()));
    }
}

/// A small configuration has no fast paths, so these calls take other code.
fn blocking_only() {
    if let Ok(world) = Kernel::<Small<5>, Port>::start(any(), Port) {
        let world = black_box(&world);
        keep! {
            world.send(any(), any(), words(), any());
            world.receive(from(), tag(), room(), any());
        }
    }
}

#[cfg_attr(target_os = "none", unsafe(export_name = "_start"))]
fn main() {
    // On the host it is only compiled, which keeps it in step with the interface.
    if cfg!(target_os = "none") {
        everything::<Standard<5>>();
        blocking_only();
        services();
        bulk_services();
        rpmsg::all();
    }
}

#[cfg(target_os = "none")]
#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    unsafe extern "C" {
        safe fn the_kernel_has_a_panic_path() -> !;
    }
    while cfg!(feature = "schedules") {
        // Keeps the text of every panic in the image.
        black_box(info);
    }
    the_kernel_has_a_panic_path()
}
