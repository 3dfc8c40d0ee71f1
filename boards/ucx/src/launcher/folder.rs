//! Under the tool, contacts are files in a folder. So nobody waits for an absent rank, and one that
//! starts again finds the others.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::RawFd;
use std::path::{Path, PathBuf};

use moc_hal::MAX_RANKS;

use crate::contact::Contact;
use crate::os;

pub(crate) struct Folder {
    /// Each rank's contact and its draft, named beforehand for a signal handler.
    files: [[PathBuf; 2]; MAX_RANKS],
    /// One more than on the contact that this rank left, however it ended.
    pub(super) boot: u32,
    /// The descriptors that the tool has passed.
    inherited: Vec<RawFd>,
}

impl Folder {
    pub(super) fn open(path: &Path, rank: usize) -> Self {
        let names = |rank| ["card", "draft"].map(|kind| path.join(format!("rank-{rank}.{kind}")));
        let mut folder =
            Self { files: std::array::from_fn(names), boot: 0, inherited: os::descriptors() };
        folder.boot = folder.read(rank).map_or(0, |contact| contact.boot + 1);
        folder
    }

    pub(super) fn read(&self, rank: usize) -> Option<Contact> {
        Contact::parse(&fs::read(&self.files[rank][0]).ok()?)
    }

    pub(super) fn write(&self, rank: usize, contact: &[u8]) -> io::Result<()> {
        let [file, draft] = &self.files[rank];
        fs::write(draft, contact)?;
        fs::rename(draft, file)
    }

    /// Takes back the address of this rank or of a parked one, and gives the boot that had it. If
    /// that fails, later ranks only call it in vain. A signal handler may call this.
    pub(crate) fn withdraw(&self, rank: usize) -> Option<u32> {
        let mut head = [0; Contact::HEAD];
        File::open(&self.files[rank][0]).ok()?.read_exact(&mut head).ok()?;
        let _ = self.write(rank, &head);
        Contact::parse(&head).map(|contact| contact.boot)
    }

    /// Keeps UCX's sockets from the next boot.
    pub(crate) fn close_on_exec(&self) {
        os::close_on_exec(&self.inherited);
    }
}
