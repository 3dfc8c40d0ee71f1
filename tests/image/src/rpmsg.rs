//! Every call of `moc-rpmsg`, but for the `async fn`s of its streams, which are made of the others.

use core::fmt::Write as _;
use core::pin::pin;

use embedded_io::{Read, ReadReady, Write};
use moc_rpmsg::{
    Device, Endpoint, Host, Icmsg, Layout, Link, Memory, ResourceTable, Trace, Transport,
};
use moc_services::{Plain, Ready};

use crate::port::{Port, unknown as any};

fn copying<L: Transport>(end: Endpoint<'_, L>) {
    let typed = end.typed::<(u32, i16)>();
    keep! {
        (end.send(any(), any()), end.try_send(any()), pin!(end.send_async(any())).poll(any()));
        (end.receive(any(), any()), end.try_receive(any()), pin!(end.receive_async(any())).poll(any()));
        (typed.send(any(), any()), typed.receive(any()), pin!(typed.receive_async()).poll(any()));
        (end.typed::<Plain<[u32; 70]>>().try_receive(), end.is_ready());
    }
}

fn link<const IS_HOST: bool>(link: &Link<Port, IS_HOST, 3>) {
    keep! {
        (link.announce(any()), link.announce_at(any(), any()), link.endpoint_at(any()), link.poll());
        link.offers().map(|(name, _)| name.as_str().len()).sum::<usize>();
    }
    let Ok(end) = link.connect(any()) else { return };
    copying(end.to(any()));
    let mut stream = end.stream().with_timeout(any());
    keep! {
        end.receive_in_place(any()).map(|message| message.read(any(), any()));
        end.draft(any()).map(|mut draft| (draft.push(any()), draft.push(any()), draft.send()));
        (pin!(end.receive_in_place_async()).poll(any()), pin!(end.draft_async()).poll(any()));
        (stream.read(any()), stream.read_ready(), stream.write(any()));
    }
    end.set_grace(any());
    end.close();
}

fn layout() -> Layout {
    match any::<u8>() {
        0 => Layout::linux(any::<Memory>(), any()).with_rings_in(any()),
        1 => Layout::openamp(any::<&ResourceTable>(), any()).with_buffer_size(any()),
        2 => Layout::rpmsg_lite(any(), any()).resuming(),
        _ => Layout::zephyr(any(), any()),
    }
}

pub fn all() {
    any::<&ResourceTable>().copy_to(&Port, any());
    keep! {
        Device::new(&Port, layout(), any()).map(|device| link(&device.with_timer(any())));
        Host::new(&Port, layout(), any()).map(|host| (link(&host), host.restart()));
        Icmsg::new(&Port, any(), any(), any(), any()).map(|link| (copying(link.endpoint()), link.reopen(), link.close()));
        any::<&Trace<100>>().writer(&Port).write_str(any());
    }
}
