//! The calls that open, flush and close epochs.

use core::ffi::c_int;

use super::frame::call_on_window;
use crate::error::{Class, Result, require};
use crate::ffi::Ptr;
use crate::group::{self, Group};
use crate::table::Handle;
use crate::window::Window;

const EXCLUSIVE: c_int = 301;
const SHARED: c_int = 302;

/// Does `work` unless `rank` is `MPI_PROC_NULL`.
#[inline(always)]
fn at(window: &Window, rank: c_int, work: impl FnOnce(usize) -> Result) -> Result {
    window.target(rank)?.map_or(Ok(()), work)
}

/// In C the window comes after the arguments in brackets, and before any others.
macro_rules! calls {
    ($($name:ident($($first:ident: $first_type:ty),*) $(, $last:ident: $last_type:ty)?
        = |$window:ident| $body:expr;)*) => {$(
        #[unsafe(export_name = concat!("P", stringify!($name)))]
        extern "C" fn $name(
            $($first: $first_type,)*
            win: Handle<Window>,
            $($last: $last_type)?
        ) -> c_int {
            call_on_window(stringify!($name), win, |$window| $body)
        }
    )*};
}

calls! {
    MPI_Win_fence(assertion: c_int) = |window| window.fence(assertion);
    MPI_Win_post(origins: Handle<Group>, assertion: c_int) =
        |window| window.post(&group::find(origins)?, assertion);
    MPI_Win_start(targets: Handle<Group>, assertion: c_int) =
        |window| window.start(&group::find(targets)?, assertion);
    MPI_Win_complete() = |window| window.complete();
    MPI_Win_wait() = |window| window.wait(true).map(drop);
    MPI_Win_test(), flag: Ptr<c_int> =
        |window| flag.cell().and_then(|_| flag.set(window.wait(false)?.into()));
    MPI_Win_lock(kind: c_int, rank: c_int, assertion: c_int) = |window| {
        let cause = "a lock is MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE";
        require(matches!(kind, EXCLUSIVE | SHARED), Class::Locktype, cause)?;
        at(window, rank, |target| window.lock(target, kind == EXCLUSIVE, assertion))
    };
    MPI_Win_unlock(rank: c_int) = |window| at(window, rank, |target| window.unlock(target));
    MPI_Win_lock_all(assertion: c_int) = |window| window.lock_all(assertion);
    MPI_Win_unlock_all() = |window| window.unlock_all();
    MPI_Win_flush(rank: c_int) = |window| at(window, rank, |it| window.flush(Some(it), false));
    MPI_Win_flush_local(rank: c_int) = |window| at(window, rank, |it| window.flush(Some(it), true));
    MPI_Win_flush_all() = |window| window.flush(None, false);
    MPI_Win_flush_local_all() = |window| window.flush(None, true);
    MPI_Win_sync() = |window| {
        window.sync();
        Ok(())
    };
}
