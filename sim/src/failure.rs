//! Why a run ended badly.

use std::fmt;

use moc_hal::Wait;

/// Why a run ended before every rank had finished.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are named by their variant's sentence")]
pub enum Failure {
    /// Nothing can wake these ranks, each listed with what it waits for.
    Deadlock(Vec<(usize, Vec<Wait>)>),
    /// `rank` did `what`, which the hardware or the HAL's contract forbids.
    Forbidden { rank: usize, what: String },
    /// `rank` panicked with `message`.
    Panic { rank: usize, message: String },
    /// The run took [`Chip::most_steps`](crate::Chip::most_steps), or `most_ticks`.
    Endless,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Deadlock(sleepers) => {
                f.write_str("deadlock: every rank that is left sleeps with no deadline")?;
                for (rank, waits) in sleepers {
                    let is_holder = |wait: &&Wait| matches!(wait, Wait::Holder { .. });
                    let (holders, waits): (Vec<_>, Vec<_>) = waits.iter().partition(is_holder);
                    let mut waits: Vec<_> = waits.into_iter().map(describe).collect();
                    waits.dedup();
                    if waits.is_empty() {
                        waits.push("its doorbell".into());
                    }
                    write!(f, "\n  rank {rank} waits for {}", waits.join(", and for "))?;
                    holders.into_iter().try_for_each(|it| write!(f, "\n    {}", describe(it)))?;
                }
                Ok(())
            }
            Self::Forbidden { rank, what } => write!(f, "rank {rank} {what}"),
            Self::Panic { rank, message } => write!(f, "rank {rank} panicked: {message}"),
            Self::Endless => {
                f.write_str("the ranks used up their steps or their time without finishing")
            }
        }
    }
}

impl std::error::Error for Failure {}

fn describe(wait: &Wait) -> String {
    let message = |tag: Option<u32>, collective| match tag {
        _ if collective => "a collective's message".into(),
        Some(tag) => format!("a message with tag {tag}"),
        None => "a message with any tag".into(),
    };
    match *wait {
        Wait::Send { peer, tag, collective } => {
            format!("rank {peer} to take {}", message(tag, collective))
        }
        Wait::Receive { peer: Some(peer), tag, collective } => {
            format!("{} from rank {peer}", message(tag, collective))
        }
        Wait::Receive { peer: None, tag, collective } => {
            format!("{} from any rank", message(tag, collective))
        }
        Wait::Room { table } => format!("room in the {table}"),
        Wait::Peer { peer } => format!("rank {peer} to start"),
        Wait::Holder { table, peer, tag, count } => {
            let kind = tag.map_or("of a collective".into(), |tag| format!("with tag {tag}"));
            let (setting, plural) = (table.setting(), if count == 1 { "" } else { "s" });
            format!(
                "its {table} ({setting}) is full, and holds {count} message{plural} {kind} to rank {peer}"
            )
        }
        other => format!("{other:?}"),
    }
}
