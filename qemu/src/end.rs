//! An end of a service, as its rank has declared it.

use moc_board::trace::Declaration;

/// The last word of each kind that takes messages, and of the kind that sends them.
const COUNTERPARTS: [(&str, &str); 6] = [
    ("receiver", "sender"),
    ("server", "client"),
    ("client", "server"),
    ("subscriber", "publisher"),
    ("reader", "writer"),
    ("listener", "stream"),
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct End {
    pub name: String,
    /// Such as "frame sender".
    pub kind: String,
}

impl End {
    pub fn new(declared: &Declaration<'_>) -> Self {
        let name = String::from_utf8_lossy(&declared.name);
        let name = name.trim_end_matches('\0').replace(char::is_control, "\u{fffd}");
        Self { name, kind: declared.kind.to_owned() }
    }

    /// The end whose messages this one takes, or itself if it takes none.
    pub fn source(&self) -> Self {
        let swap =
            |(own, other): &(&str, &str)| Some(self.kind.strip_suffix(own)?.to_owned() + other);
        let kind = COUNTERPARTS.iter().find_map(swap).unwrap_or_else(|| self.kind.clone());
        Self { name: self.name.clone(), kind }
    }
}
