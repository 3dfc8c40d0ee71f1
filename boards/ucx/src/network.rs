//! An endpoint for each peer, and the batches that go through them.

use std::sync::Mutex;

use crate::contact::Contact;
use crate::error::Result;
use crate::lock::lock;
use crate::outbox::Outbox;
use crate::peers::Peers;
use crate::ucp::{Endpoint, Worker};

/// The most batches that go to a peer at a time, so that its fetches keep no call past its deadline.
const BURST: usize = 8;

pub(crate) struct Network {
    pub(crate) worker: Worker,
    pub(crate) peers: Peers,
    /// For each rank, with the boot that it leads to.
    endpoints: Vec<Option<(u32, Endpoint)>>,
    taken: Outbox,
}

impl Network {
    pub(crate) fn new(worker: Worker, peers: Peers) -> Self {
        let endpoints = (0..peers.len()).map(|_| None).collect();
        Self { worker, peers, endpoints, taken: Outbox::new() }
    }

    /// Starts to connect to that boot of `rank`.
    pub(crate) fn call(&mut self, rank: usize, contact: &Contact) -> Result<()> {
        self.peers.call(rank, contact);
        self.follow_route(rank)
    }

    /// Has the endpoint of `rank` lead to the boot that its batches are for.
    fn follow_route(&mut self, rank: usize) -> Result<()> {
        let (route, endpoint) = (self.peers.route(rank), &mut self.endpoints[rank]);
        if let Some((_, old)) = endpoint.take_if(|(boot, _)| route.is_none_or(|to| to.0 != *boot)) {
            self.worker.close(old);
        }
        if let (Some((boot, address)), None) = (route, &endpoint) {
            let made = self.worker.connect(address);
            *endpoint = Some((boot, made.inspect_err(|_| self.peers.lose(rank))?));
        }
        Ok(())
    }

    /// Sorts the outbox's records into batches.
    pub(crate) fn collect(&mut self, outbox: &Mutex<Outbox>) {
        let mut outbox = lock(outbox);
        self.taken.take_from(&mut outbox);
        self.peers.memory.loans.open_offers();
        drop(outbox);
        self.taken.records().for_each(|record| self.peers.post(record));
    }

    /// Sends batches that can go, and says whether more might.
    pub(crate) fn send(&mut self) -> bool {
        let mut has_more = false;
        for rank in 0..self.endpoints.len() {
            let mut sent = 0;
            while self.follow_route(rank).is_ok()
                && let Some((_, endpoint)) = &self.endpoints[rank]
            {
                if endpoint.has_failed() || self.peers.is_swamped(rank) {
                    self.peers.lose(rank);
                } else if sent == BURST {
                    has_more = true;
                    break;
                } else if !self.worker.is_sending(endpoint)
                    && let Some(batch) = self.peers.outgoing(rank)
                {
                    self.worker.send(endpoint, batch);
                    sent += 1;
                } else {
                    break;
                }
            }
        }
        has_more
    }

    /// Lands what has come, sends what can go, and says whether there was anything to do.
    pub(crate) fn progress(&mut self) -> bool {
        let has_moved = self.worker.progress(&mut |batch| self.peers.receive(batch));
        self.send() || has_moved
    }

    /// Whether anything has yet to go out, or waits for its first answer.
    pub(crate) fn is_sending(&self) -> bool {
        let mut endpoints = self.endpoints.iter().flatten();
        self.peers.is_sending() || endpoints.any(|(_, endpoint)| self.worker.is_sending(endpoint))
    }
}
