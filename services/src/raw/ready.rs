//! What `select` asks of the ends that keep its promise in their entries.

use super::{FrameReceiver, LogReader, Receiver, Server};
use crate::node::Ready;

macro_rules! ready {
    ($($end:ident: $peek:ident),*) => {$(
        impl Ready for $end {
            fn is_ready(&self) -> bool {
                self.kernel().promise(self.at, self.$peek())
            }
        }
    )*};
}

ready!(Receiver: has_message, Server: has_call, FrameReceiver: has_frame, LogReader: has_record);
