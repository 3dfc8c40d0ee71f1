//! What the tool links into a bare-metal image. The board's `moc.x` has `INCLUDE launch.x` among
//! its read-only data.

#[repr(C)]
struct Launch {
    rank: u32,
    ranks: u32,
    arguments_len: u32,
    window: u32,
    /// One more than the bytes of the loadable images, or 0 in a run that loads none.
    images: u32,
    program: u32,
}

unsafe extern "C" {
    safe static _moc_launch: Launch;
    static _moc_arguments: u8;
    static _moc_images: u8;
}

unsafe extern "Rust" {
    /// The runtime's end of a rank that has faulted. It is called on a fresh stack.
    #[link_name = "_moc_trapped"]
    pub safe fn trapped(trap: crate::Trap) -> !;
}

/// The rank that this image was linked for.
pub fn rank() -> usize {
    _moc_launch.rank as usize
}

/// How many ranks run.
pub fn ranks() -> usize {
    _moc_launch.ranks as usize
}

/// The bytes of a window where the run has several programs, or else 0.
pub fn window() -> usize {
    _moc_launch.window as usize
}

/// See [`Board::program`](crate::Board::program).
pub fn program() -> usize {
    _moc_launch.program as usize
}

/// See [`Board::arguments`](crate::Board::arguments).
pub fn arguments() -> &'static [u8] {
    let len = _moc_launch.arguments_len as usize;
    // SAFETY: `launch.x` puts that many read-only bytes at the symbol.
    unsafe { core::slice::from_raw_parts(&raw const _moc_arguments, len) }
}

/// See [`Board::images`](crate::Board::images).
pub fn images() -> Option<&'static [u8]> {
    let len = _moc_launch.images.checked_sub(1)? as usize;
    // SAFETY: `launch.x` puts that many read-only bytes at the symbol.
    Some(unsafe { core::slice::from_raw_parts(&raw const _moc_images, len) })
}
