//! The three functions of each collective.

/// Defines a collective's blocking, non-blocking and persistent functions, in both [`widths`] unless it
/// has no counts. Each hands its communicator and its form to `$body`, and then the values that it makes
/// of its other arguments.
///
/// [`widths`]: super::widths::widths
macro_rules! collective {
    ($now:ident, $soon:ident, $init:ident $body:ident()) => {
        collective!(["", c_int, c_int, isize] $now, $soon, $init () $body());
    };
    ($now:ident, $($rest:tt)*) => {
        collective!(["", c_int, c_int, isize] $now, $($rest)*);
        collective!(["_c", i64, isize, i64] $now, $($rest)*);
    };
    (
        [$($width:tt)*] $now:ident, $soon:ident, $init:ident
        ($($argument:ident: $type:ty),*)
        $body:ident$(::<$choice:ident>)?($($value:expr),*)
    ) => {
        $crate::api::widths::widths!($($width)*; $now($($argument: $type,)* comm: Handle<Comm>) {
            let form = $crate::collective::Until(moc_kernel::Deadline::NEVER);
            call_on(NAME, comm, |comm| $body$(::<$choice>)?(comm, form, $($value),*))
        });

        $crate::api::widths::widths!($($width)*; $soon(
            $($argument: $type,)*
            comm: Handle<Comm>,
            made: $crate::ffi::Ptr<Handle<$crate::request::Request>>
        ) {
            let form = $crate::collective::Later { made, persistent: false };
            call_on(NAME, comm, |comm| $body$(::<$choice>)?(comm, form, $($value),*))
        });

        $crate::api::widths::widths!($($width)*; $init(
            $($argument: $type,)*
            comm: Handle<Comm>,
            _hints: $crate::ffi::Hints,
            made: $crate::ffi::Ptr<Handle<$crate::request::Request>>
        ) {
            let form = $crate::collective::Later { made, persistent: true };
            call_on(NAME, comm, |comm| $body$(::<$choice>)?(comm, form, $($value),*))
        });
    };
}
pub(super) use collective;
