//! The searches of the link and the services, which use only their public calls.
//!
//! They run two or three ranks with `ServicesOnly` and `RELINKS`. A step is a boot, a reset, a doorbell
//! interrupt, one call that does not wait, or one poll. Any rank may be reset at any step. Whenever nothing
//! is on its way, an extra poll must end no task, and none may wait for something that is there.
//!
//! | searches | what is checked |
//! |---|---|
//! | The link: any order of boots, with and without a doorbell interrupt | Ranks that run link with each other's present boot, and no link outlasts its peer. A watch gives each change once. |
//! | Channels: each `WhenFull`, `select`, `flush`, two senders, two receivers | A message comes once, in order, to its boot and to the lowest receiver. Each error, drop and `flush` is true, and `unconfirmed` covers what was lost. |
//! | Calls: restarts, timeouts, dropped responders, two servers | A call runs at most once, never after it was withdrawn, and on the lowest server. A reply is its own, and `may_have_run` is true to the facts. |
//! | Latest values: one or two publishers | A reading is the newest of the lowest publisher, with a true `missed` and `is_live`. No change comes twice. |
//! | Heartbeats | A halt is `Silent` once and within the limit, and a peer that beats never is. |

mod bulk;
mod call;
mod calls;
mod channel;
#[allow(unsafe_code)]
mod chip;
mod crashes;
mod facts;
mod latest;
mod log;
mod model;
mod stream;
mod watch;

use moc_services::{WhenFull, WhenSlow};

use self::call::Call::{
    self, Ask, Beat, Check, Flush, Hold, Publish, Read, Receive, Select, Send, Serve, Watch,
};
use self::call::Service::{
    self, Calls, Channel, Crashes, Frames, Log, LongCalls, LongChannel, Stream, Supervision, Value,
};
use self::call::Way::{Blocking, Future, Try};

/// Every program that keeps within these is searched.
#[derive(Clone, Copy)]
pub struct Bounds {
    name: &'static str,
    service: Service,
    calls: &'static [Call],
    ranks: &'static [Part],
    /// Whether no rank has started at first, and each declares its end in a later step than its boot.
    is_cold: bool,
    /// Whether the port has a doorbell interrupt.
    has_interrupt: bool,
    /// How often each may happen, at any step.
    restarts: u8,
    timeouts: u8,
    /// Whether its states are few enough for a search with one more restart.
    goes_deeper: bool,
}

/// What one rank does.
#[derive(Clone, Copy)]
struct Part {
    /// Whether it receives, serves, publishes or beats.
    is_provider: bool,
    /// The most that it makes, over all its boots.
    calls: u8,
    /// Whether it has yet to start when the others are linked.
    is_late: bool,
}

const fn user(calls: u8) -> Part {
    Part { is_provider: false, calls, is_late: false }
}

const fn provider(calls: u8) -> Part {
    Part { is_provider: true, ..user(calls) }
}

const fn late_provider(calls: u8) -> Part {
    Part { is_late: true, ..provider(calls) }
}

impl Bounds {
    /// A bit for each rank that is no provider.
    fn users(&self) -> u8 {
        let users = self.ranks.iter().enumerate().filter(|(_, part)| !part.is_provider);
        users.map(|(rank, _)| 1 << rank).sum()
    }
}

const LINK: Bounds = Bounds {
    name: "the link, in any order of boots",
    service: Supervision,
    calls: &[Watch],
    ranks: &[user(3), provider(0)],
    is_cold: true,
    has_interrupt: true,
    restarts: 1,
    timeouts: 0,
    goes_deeper: true,
};

const CHANNEL: Bounds = Bounds {
    name: "a channel that waits",
    service: Channel(WhenFull::Wait),
    calls: &[Send(Future), Send(Blocking), Receive(Future)],
    ranks: &[user(3), provider(1)],
    is_cold: false,
    has_interrupt: true,
    restarts: 1,
    timeouts: 0,
    goes_deeper: true,
};

const CALLS: Bounds = Bounds {
    name: "calls and a restart",
    service: Calls,
    calls: &[Ask(Future), Ask(Blocking), Serve(Try)],
    ranks: &[user(2), provider(2)],
    ..CHANNEL
};

const VALUE: Bounds = Bounds {
    name: "a latest value",
    service: Value,
    calls: &[Publish, Read(Future), Read(Try)],
    ranks: &[user(3), provider(3)],
    ..CHANNEL
};

const FRAMES: Bounds = Bounds {
    name: "frames that are held",
    service: Frames,
    calls: &[Send(Future), Hold],
    ranks: &[user(3), provider(1)],
    goes_deeper: false,
    ..CHANNEL
};

const LONG_CHANNEL: Bounds = Bounds {
    name: "a long channel",
    service: LongChannel,
    calls: &[Send(Future), Receive(Future)],
    ranks: &[provider(2), user(2)],
    ..CHANNEL
};

const LONG_CALLS: Bounds = Bounds {
    name: "long calls and a restart",
    service: LongCalls,
    calls: &[Ask(Future), Serve(Future)],
    ranks: &[provider(2), user(1)],
    goes_deeper: false,
    ..CHANNEL
};

const STREAM: Bounds = Bounds {
    name: "a stream that waits",
    service: Stream(WhenSlow::Wait),
    calls: &[Publish, Read(Future)],
    ranks: &[user(2), provider(4)],
    ..CHANNEL
};

const TWO_PROVIDERS: &[Part] = &[user(2), late_provider(1), provider(1)];

const BOUNDS: &[Bounds] = &[
    LINK,
    Bounds { name: "the link, with no doorbell interrupt", has_interrupt: false, ..LINK },
    Bounds {
        name: "a first message, in any order of boots",
        ranks: &[user(1), provider(1)],
        is_cold: true,
        ..CHANNEL
    },
    Bounds { goes_deeper: false, ..CHANNEL },
    Bounds {
        name: "a channel with no doorbell interrupt",
        calls: &[Send(Future), Receive(Future)],
        ranks: &[user(3), provider(2)],
        has_interrupt: false,
        ..CHANNEL
    },
    Bounds {
        name: "tasks in line for a channel",
        calls: &[Send(Future), Receive(Future)],
        ranks: &[user(4), provider(3)],
        restarts: 0,
        timeouts: 1,
        goes_deeper: false,
        ..CHANNEL
    },
    Bounds {
        name: "a channel that refuses",
        service: Channel(WhenFull::Refuse),
        calls: &[Send(Blocking), Send(Try), Select, Receive(Blocking)],
        ranks: &[user(3), provider(3)],
        ..CHANNEL
    },
    Bounds {
        name: "a channel that drops",
        service: Channel(WhenFull::Drop),
        calls: &[Send(Future), Send(Try), Receive(Future)],
        ..CHANNEL
    },
    Bounds {
        name: "a flush",
        calls: &[Send(Try), Flush(Future), Flush(Blocking), Receive(Try)],
        ranks: &[user(3), provider(2)],
        ..CHANNEL
    },
    Bounds {
        name: "two senders",
        calls: &[Send(Try), Receive(Try)],
        ranks: &[user(1), user(1), provider(2)],
        ..CHANNEL
    },
    Bounds {
        name: "two receivers",
        calls: &[Send(Try), Receive(Try)],
        ranks: TWO_PROVIDERS,
        goes_deeper: false,
        ..CHANNEL
    },
    CALLS,
    Bounds {
        name: "a server that waits",
        calls: &[Ask(Future), Serve(Future)],
        ranks: &[user(2), provider(1)],
        ..CALLS
    },
    Bounds {
        name: "calls that are withdrawn",
        calls: &[Ask(Future), Ask(Blocking), Serve(Future), Serve(Try)],
        restarts: 0,
        timeouts: 2,
        goes_deeper: false,
        ..CALLS
    },
    Bounds {
        name: "two servers",
        calls: &[Ask(Future), Serve(Try)],
        ranks: TWO_PROVIDERS,
        restarts: 0,
        goes_deeper: false,
        ..CALLS
    },
    Bounds {
        name: "a restart among two servers",
        calls: &[Ask(Future), Serve(Try)],
        ranks: &[user(1), provider(1), provider(1)],
        goes_deeper: false,
        ..CALLS
    },
    VALUE,
    Bounds { name: "two publishers", ranks: TWO_PROVIDERS, restarts: 0, ..VALUE },
    Bounds {
        name: "heartbeats",
        service: Supervision,
        calls: &[Beat, Check],
        ranks: &[user(6), provider(2)],
        ..CHANNEL
    },
    Bounds {
        name: "tasks go in the order of their first polls",
        calls: &[Send(Future), Receive(Future)],
        ranks: &[user(4), provider(3)],
        restarts: 0,
        goes_deeper: false,
        ..CHANNEL
    },
    Bounds {
        name: "only a select leads to Gone",
        calls: &[Send(Try), Receive(Future)],
        ranks: &[user(1), provider(2)],
        has_interrupt: false,
        ..CHANNEL
    },
    FRAMES,
    Bounds {
        name: "a flush of frames",
        calls: &[Send(Try), Flush(Future), Hold],
        goes_deeper: true,
        ..FRAMES
    },
    Bounds {
        name: "two receivers of frames",
        calls: &[Send(Try), Hold],
        ranks: &[user(2), late_provider(0), provider(1)],
        ..FRAMES
    },
    LONG_CHANNEL,
    Bounds {
        name: "long messages that are given up",
        ranks: &[provider(2), user(2), user(1)],
        restarts: 0,
        timeouts: 1,
        goes_deeper: false,
        ..LONG_CHANNEL
    },
    LONG_CALLS,
    Bounds {
        name: "long calls that are withdrawn",
        ranks: &[provider(2), user(2)],
        restarts: 0,
        timeouts: 1,
        ..LONG_CALLS
    },
    Bounds {
        name: "long calls of two ranks",
        ranks: &[provider(2), user(1), user(1)],
        restarts: 0,
        timeouts: 1,
        ..LONG_CALLS
    },
    STREAM,
    Bounds {
        name: "a stream that overwrites",
        service: Stream(WhenSlow::Overwrite),
        calls: &[Publish, Read(Future), Read(Try)],
        ..STREAM
    },
    Bounds { name: "a log", service: Log, ranks: &[user(2), provider(3)], ..STREAM },
    Bounds {
        name: "crash reports",
        service: Crashes,
        ranks: &[user(2), provider(2)],
        restarts: 2,
        ..STREAM
    },
];

/// Those of millions of states.
const LARGE: &[Bounds] = &[
    Bounds { name: "two frames that are held", ranks: &[user(3), provider(2)], ..FRAMES },
    Bounds { name: "two long calls and a restart", ranks: &[provider(1), user(2)], ..LONG_CALLS },
];

/// Each search with its name: all within their bounds, and then most with one more restart, and the large.
pub fn searches() -> impl Iterator<Item = (String, Bounds)> {
    let quick = BOUNDS.iter().map(|&bounds| (format!("services: {}", bounds.name), bounds));
    let deep = BOUNDS.iter().filter(|bounds| bounds.goes_deeper);
    let deep =
        deep.map(|&it| Bounds { restarts: it.restarts + 1, ..it }).chain(LARGE.iter().copied());
    quick.chain(deep.map(|bounds| (format!("services, deeper: {}", bounds.name), bounds)))
}
