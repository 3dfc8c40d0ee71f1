//! Where a rank runs. Ranks tell each other that before they open UCX, whose settings depend on it.

use std::{env, fs};

use crate::contact::VERSION;
use crate::os;

/// The sizes of the segments that UCX sends and receives over TCP.
pub(crate) const SEGMENTS: [&str; 2] = ["UCX_TCP_TX_SEG_SIZE", "UCX_TCP_RX_SEG_SIZE"];

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Site {
    /// The host name.
    pub(crate) name: String,
    /// Linux's random name for its own boot, within which a namespace's name is unique.
    pub(crate) system: String,
    /// The network and IPC namespaces.
    pub(crate) network: String,
    pub(crate) memory: String,
    /// What the user has set [`SEGMENTS`] to, or nothing.
    pub(crate) segments: [String; 2],
}

impl Site {
    pub(crate) fn own() -> Self {
        let namespace = |kind| fs::read_link(format!("/proc/self/ns/{kind}")).unwrap_or_default();
        let [network, memory] = ["net", "ipc"].map(|kind| namespace(kind).display().to_string());
        let system = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        let segments = SEGMENTS.map(|name| env::var(name).unwrap_or_default());
        Self { name: os::host_name(), system, network, memory, segments }
    }

    /// Whether the loopback joins the two. Clones of a virtual machine may differ only in name.
    pub(crate) fn shares_loopback(&self, other: &Self) -> bool {
        (&self.name, &self.system, &self.network) == (&other.name, &other.system, &other.network)
    }

    /// Whether UCX would join the two by shared memory.
    pub(crate) fn shares_memory(&self, other: &Self) -> bool {
        (&self.system, &self.memory) == (&other.system, &other.memory)
    }

    pub(crate) fn is_same_machine(&self, other: &Self) -> bool {
        self.shares_loopback(other) && self.shares_memory(other)
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let Self { name, system, network, memory, segments: [sent, received] } = self;
        let fields = [name, system, network, memory, sent, received].map(String::as_str);
        [&VERSION, fields.join("\0").as_bytes()].concat()
    }

    pub(crate) fn parse(bytes: &[u8]) -> Option<Self> {
        let fields = str::from_utf8(bytes.strip_prefix(&VERSION)?).ok()?.split('\0');
        let fields = Vec::from_iter(fields.map(String::from));
        let [name, system, network, memory, sent, received] = fields.try_into().ok()?;
        Some(Self { name, system, network, memory, segments: [sent, received] })
    }
}
