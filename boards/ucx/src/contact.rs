//! What a rank tells the others of itself.

use std::time::Duration;

/// One boot of a rank, and how to reach it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Contact {
    pub(crate) boot: u32,
    /// A random number that heads all that is sent to it. Another run may get its address later.
    pub(crate) key: u64,
    pub(crate) window_len: u32,
    /// How long it lets a peer be silent.
    pub(crate) patience: Duration,
    /// Its UCX worker's address, or nothing once it has left.
    pub(crate) address: Vec<u8>,
}

/// It changes with the format of sites, contacts and records.
pub(crate) const VERSION: [u8; 4] = *b"MOC2";

impl Contact {
    /// The bytes before the address.
    pub(crate) const HEAD: usize = 28;

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let [boot, window_len] = [self.boot, self.window_len].map(u32::to_le_bytes);
        let [key, patience] = [self.key, self.patience.as_millis() as u64].map(u64::to_le_bytes);
        [&VERSION[..], &boot, &window_len, &key, &patience, &self.address].concat()
    }

    pub(crate) fn parse(bytes: &[u8]) -> Option<Self> {
        let (boot, rest) = bytes.strip_prefix(&VERSION)?.split_first_chunk()?;
        let (window_len, rest) = rest.split_first_chunk()?;
        let (key, rest) = rest.split_first_chunk()?;
        let (patience, address) = rest.split_first_chunk()?;
        Some(Self {
            boot: u32::from_le_bytes(*boot),
            key: u64::from_le_bytes(*key),
            window_len: u32::from_le_bytes(*window_len),
            patience: Duration::from_millis(u64::from_le_bytes(*patience)),
            address: address.to_vec(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_contact_comes_back_whole_and_another_version_is_refused() {
        let patience = Duration::from_millis(1500);
        let contact = Contact { boot: 3, key: !7, window_len: 4096, patience, address: vec![1, 2] };
        let mut bytes = contact.to_bytes();
        assert_eq!(Contact::parse(&bytes), Some(contact));
        assert_eq!(
            Contact::parse(&bytes[..Contact::HEAD]).map(|contact| contact.address),
            Some(vec![])
        );
        assert_eq!(Contact::parse(&bytes[..Contact::HEAD - 1]), None);
        bytes[3] += 1;
        assert_eq!(Contact::parse(&bytes), None);
    }
}
