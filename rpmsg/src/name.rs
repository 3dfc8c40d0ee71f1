//! The names of services, as the name service and the resource table have them.

use core::fmt;

/// A name that the peer has announced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Name(pub(crate) [u32; 8]);

/// Whether a name has 1 to 31 bytes, none of them zero.
#[inline(always)]
pub(crate) const fn is_valid(name: &str) -> bool {
    let mut rest = name.as_bytes();
    while let [1..=255, more @ ..] = rest {
        rest = more;
    }
    rest.is_empty() && matches!(name.len(), 1..=31)
}

/// The words of a valid name.
#[inline(always)]
pub(crate) const fn encode(name: &str) -> [u32; 8] {
    let (mut words, mut at, bytes) = ([0; 8], 0, name.as_bytes());
    while at < bytes.len() {
        words[at / 4 % 8] |= (bytes[at] as u32) << (at % 4 * 8);
        at += 1;
    }
    words
}

impl Name {
    /// The name in a peer's announcement, which may have anything behind its end.
    pub(crate) fn heard(mut words: [u32; 8]) -> Self {
        let mut has_ended = false;
        for (at, byte) in bytemuck::bytes_of_mut(&mut words).iter_mut().enumerate() {
            has_ended |= *byte == 0 || at == 31;
            *byte = if has_ended { 0 } else { *byte };
        }
        Self(words)
    }

    /// Its text, as far as that is UTF-8.
    pub fn as_str(&self) -> &str {
        let bytes = bytemuck::bytes_of(&self.0).split(|&byte| byte == 0).next().unwrap_or(&[]);
        bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}
