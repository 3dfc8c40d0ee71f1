//! Whoever started the ranks says which this is, and passes their contacts round.

mod folder;
mod outside;
#[allow(unsafe_code)]
mod pmi;
#[allow(unsafe_code)]
mod pmix;
mod store;

use std::env;

use moc_board::launched;

pub(crate) use self::folder::Folder;
use self::outside::{CARDS, Outside, SITES};
use self::store::Joined;
use crate::contact::Contact;
use crate::error::Result;
use crate::site::Site;

pub(crate) enum Launcher {
    Tool(Box<Folder>),
    Outside(Outside),
}

pub(crate) struct Launch {
    pub(crate) rank: usize,
    pub(crate) ranks: usize,
    /// Which of the programs of `a : b` this rank runs.
    pub(crate) program: usize,
    pub(crate) launcher: Launcher,
}

impl Launch {
    pub(crate) fn find() -> Result<Self> {
        if let Some(path) = env::var_os("MOC_UCX") {
            let (rank, ranks) = (launched::rank(), launched::ranks());
            let launcher = Launcher::Tool(Box::new(Folder::open(path.as_ref(), rank)));
            return Ok(Self { rank, ranks, program: launched::program(), launcher });
        }
        let Joined { rank, ranks, program, store } = if env::var_os("PMI_FD").is_some() {
            pmi::open().map_err(|why| format!("cannot talk to its launcher by PMI: {why}"))
        } else if env::var_os("PMIX_RANK").is_some() {
            pmix::open().map_err(|why| format!("cannot talk to its launcher by PMIx: {why}"))
        } else {
            Err("has no launcher: use `moc run --board ucx`, mpiexec or srun".into())
        }?;
        let launcher = Launcher::Outside(Outside::new(store));
        Ok(Self { rank, ranks, program: program.unwrap_or(0), launcher })
    }

    pub(crate) fn folder(&self) -> Option<&Folder> {
        if let Launcher::Tool(folder) = &self.launcher { Some(folder) } else { None }
    }

    pub(crate) fn outside(&self) -> Option<&Outside> {
        if let Launcher::Outside(outside) = &self.launcher { Some(outside) } else { None }
    }

    /// Publishes `own`, and gives the site of every rank. The tool starts all in one place.
    pub(crate) fn sites(&self, own: &Site) -> Result<Vec<Site>> {
        let Some(outside) = self.outside() else { return Ok(vec![own.clone(); self.ranks]) };
        outside.publish(SITES, self.rank, &own.to_bytes())?;
        (0..self.ranks).map(|rank| outside.read(SITES, rank, Site::parse)).collect()
    }

    /// Publishes an empty contact, so that the others end too and need not be killed.
    pub(crate) fn decline(&self) {
        let _ = self.outside().map(|outside| outside.publish(CARDS, self.rank, &[]));
    }

    pub(crate) fn boot(&self) -> u32 {
        self.folder().map_or(0, |folder| folder.boot)
    }

    /// Whether `rank` should still answer to this contact, so that failing to reach it is an error of
    /// set-up. Under the tool it may have left, and once a rank has restarted it may have been killed.
    pub(crate) fn is_running(&self, rank: usize, contact: &Contact) -> bool {
        let Some(folder) = self.folder() else { return true };
        (folder.boot, contact.boot) == (0, 0) && folder.read(rank).as_ref() == Some(contact)
    }

    /// Publishes `own`, and gives the other ranks that are known to run.
    pub(crate) fn exchange(&self, own: &Contact) -> Result<Vec<(usize, Contact)>> {
        let others = (0..self.ranks).filter(|&rank| rank != self.rank);
        match &self.launcher {
            Launcher::Outside(outside) => {
                outside.publish(CARDS, self.rank, &own.to_bytes())?;
                others.map(|rank| Ok((rank, outside.read(CARDS, rank, Contact::parse)?))).collect()
            }
            Launcher::Tool(folder) => {
                // Of two ranks that start together, at least one sees the other.
                folder
                    .write(self.rank, &own.to_bytes())
                    .map_err(|error| format!("cannot publish its address: {error}"))?;
                let contacts = others.filter_map(|rank| Some((rank, folder.read(rank)?)));
                Ok(contacts.filter(|(_, contact)| !contact.address.is_empty()).collect())
            }
        }
    }
}
