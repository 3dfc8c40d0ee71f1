//! How a rank finds the others and opens UCX.

use std::env;
use std::time::Duration;

use moc_board::{Machine, Needs};
use moc_hal::MAX_RANKS;

use crate::contact::Contact;
use crate::error::Result;
use crate::launcher::Launch;
use crate::memory::Memory;
use crate::network::Network;
use crate::node::Node;
use crate::peers::Peers;
use crate::site::Site;
use crate::ucp::{self, Worker};
use crate::{os, settings};

const PATIENCE: &str = "MOC_UCX_PATIENCE";

pub(crate) fn start(launch: &Launch, needs: Needs) -> Result<(&'static Node, Machine)> {
    if launch.ranks > MAX_RANKS {
        return Err(format!("is one of {} ranks, and MOC runs at most {MAX_RANKS}", launch.ranks));
    }
    let own = Site::own();
    let sites = launch.sites(&own)?;
    let prepared = settings::defaults(&own, &sites).and_then(|defaults| {
        os::default_environment(defaults);
        prepare(launch, needs)
    });
    let node = join(launch, prepared.inspect_err(|_| launch.decline())?)?;
    let first_rank = sites.iter().position(|site| own.is_same_machine(site)).unwrap_or(launch.rank);
    Ok((node, Machine { name: own.name.leak(), first_rank }))
}

/// How long a peer may be silent.
fn patience() -> Result<Duration> {
    let Some(text) = env::var_os(PATIENCE) else { return Ok(Duration::from_secs(20)) };
    let seconds = text.to_str().and_then(|text| text.parse().ok());
    match seconds {
        Some(seconds @ 1..=1_000_000) => Ok(Duration::from_secs(seconds)),
        _ => Err(format!("has {PATIENCE}={}, not 1 to 1000000 seconds", text.display())),
    }
}

/// Opens UCX, and makes this rank's contact.
fn prepare(launch: &Launch, needs: Needs) -> Result<(Worker, Contact)> {
    let (patience, worker) = (patience()?, Worker::new()?);
    let own = Contact {
        boot: launch.boot(),
        key: getrandom::u64().map_err(|error| format!("cannot make a random key: {error}"))?,
        window_len: needs.window_bytes.try_into().map_err(|_| "has a window of 4 GiB or more")?,
        patience,
        address: worker.address.clone(),
    };
    Ok((worker, own))
}

/// Finds the other ranks, and starts to connect to them.
fn join(launch: &Launch, (worker, own): (Worker, Contact)) -> Result<&'static Node> {
    let (others, patience) = (launch.exchange(&own)?, own.patience);
    if let Some((rank, contact)) = others.iter().find(|(_, contact)| contact.patience != patience) {
        let (ours, theirs) = (patience.as_secs(), contact.patience.as_secs());
        return Err(format!("has {PATIENCE}={ours}, but rank {rank} has {theirs}"));
    }
    // With room for the largest, the kernel can tell whether two configurations go together.
    let window_len =
        others.iter().map(|(_, contact)| contact.window_len).fold(own.window_len, u32::max);
    let memory = Box::leak(Box::new(Memory::new(launch.ranks, window_len as usize)));
    // Under the tool, a contact may be that of a rank that has since been killed.
    let is_roll_exact = launch.outside().is_some();
    let mut network = Network::new(worker, Peers::new(memory, launch.rank, own, is_roll_exact));
    for (rank, contact) in &others {
        if let Err(why) = network.call(*rank, contact)
            && launch.is_running(*rank, contact)
        {
            return Err(format!("cannot reach rank {rank} with {}: {why}", ucp::choice()));
        }
    }
    Node::start(network, memory, patience)
}
