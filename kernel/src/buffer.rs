//! A message's bytes in private memory: one run, or a list of runs.

use core::marker::PhantomData;
use core::ptr;

use bytemuck::{NoUninit, Pod};
use moc_hal::copy_private;

/// Bytes that lie in several runs, such as a strided tile.
///
/// # Safety
///
/// [`runs`](Self::runs) gives runs that add up to exactly the length asked for, never unwinds, and
/// never calls into the kernel.
pub unsafe trait Walk {
    /// Calls `visit` with the address and length of each run of the bytes from `offset` to
    /// `offset + len`, in order. The kernel asks only for bytes within the [`Buffer`]'s length.
    fn runs(&self, offset: usize, len: usize, visit: &mut dyn FnMut(*mut u8, usize));
}

/// What is done with each run: it is given the bytes before it, its address and its length.
pub(crate) trait Visit {
    fn visit(&mut self, before: usize, run: *mut u8, len: usize);
}

impl<F: FnMut(usize, *mut u8, usize)> Visit for F {
    fn visit(&mut self, before: usize, run: *mut u8, len: usize) {
        self(before, run, len);
    }
}

/// Where runs may start.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cut {
    Anywhere,
    /// After whole words, as shared memory takes them. The runs are only for reading.
    AtWords,
}

/// All that a list needs is reached through this, so a program without lists does not link it.
type Runs = unsafe fn(*const u8, usize, usize, Cut, &mut dyn Visit);

/// # Safety
///
/// The list's bytes in this range are valid.
unsafe fn visit_list(list: &dyn Walk, offset: usize, len: usize, cut: Cut, visit: &mut dyn Visit) {
    // Bytes at the ends of runs gather here until they make a word.
    let (mut done, mut word) = (0, [0u8; 4]);
    list.runs(offset, len, &mut |run, run_len| {
        let mut at = 0;
        while at < run_len {
            let whole = if cut == Cut::AtWords { (run_len - at) & !3 } else { run_len };
            if whole != 0 && (cut == Cut::Anywhere || done & 3 == 0) {
                visit.visit(done, run.wrapping_add(at), whole);
                (done, at) = (done + whole, at + whole);
                continue;
            }
            // SAFETY: the byte lies in a run, and those are valid.
            word[done & 3] = unsafe { *run.add(at) };
            if done & 3 == 3 || done + 1 == len {
                visit.visit(done & !3, word.as_mut_ptr(), (done & 3) + 1);
            }
            (done, at) = (done + 1, at + 1);
        }
    });
}

/// A [`Walk`] that a [`Buffer`] can name with one word.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Listed<W> {
    runs: Runs,
    walk: W,
}

impl<W: Walk> Listed<W> {
    /// Wraps `walk`.
    pub const fn new(walk: W) -> Self {
        Self { runs: Self::runs, walk }
    }

    /// What was wrapped.
    pub const fn walk(&self) -> &W {
        &self.walk
    }

    /// # Safety
    ///
    /// `this` is a live `Self`, whose list is valid and holds the range.
    unsafe fn runs(this: *const u8, offset: usize, len: usize, cut: Cut, visit: &mut dyn Visit) {
        // SAFETY: the caller found this function at the start of `this`, so it is a `Self`.
        unsafe { visit_list(&(*this.cast::<Self>()).walk, offset, len, cut, visit) };
    }
}

/// Where a message's bytes are. It borrows nothing: the call that takes it says how long the bytes,
/// and the list if there is one, must stay valid.
#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    address: *mut u8,
    len: usize,
    listed: bool,
}

impl Buffer {
    /// No bytes.
    pub const EMPTY: Self = Self::new(ptr::null(), 0);

    /// One run. The address may be null if `len` is 0.
    pub const fn new(address: *const u8, len: usize) -> Self {
        Self { address: address.cast_mut(), len, listed: false }
    }

    /// The first `len` bytes of a list.
    pub const fn listed<W: Walk>(list: &Listed<W>, len: usize) -> Self {
        Self { address: ptr::from_ref(list).cast_mut().cast(), len, listed: true }
    }

    /// Its length in bytes.
    pub const fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no bytes.
    pub const fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The address of its bytes, unless it is a list.
    pub(crate) fn contiguous(self) -> Option<*mut u8> {
        (!self.listed).then_some(self.address)
    }

    /// Its address and whether that is a list's, for a table that packs them beside the length.
    pub(crate) fn into_parts(self) -> (*mut u8, bool) {
        (self.address, self.listed)
    }

    pub(crate) fn from_parts(address: *mut u8, listed: bool, len: usize) -> Self {
        Self { address, len, listed }
    }

    /// Calls `visit` for each run of the `len` bytes from `offset`, with how many came before it.
    ///
    /// # Safety
    ///
    /// The buffer is valid, and the range lies in it.
    pub(crate) unsafe fn runs(
        self,
        offset: usize,
        len: usize,
        mut visit: impl FnMut(usize, *mut u8, usize),
    ) {
        if !self.listed {
            return visit(0, self.address.wrapping_add(offset), len);
        }
        // SAFETY: it is a list, which is valid and holds the range.
        unsafe { self.walk(offset, len, Cut::Anywhere, &mut visit) }
    }

    /// [`runs`](Self::runs) for a list.
    ///
    /// # Safety
    ///
    /// As for that, and it is a list.
    pub(crate) unsafe fn walk(self, offset: usize, len: usize, cut: Cut, visit: &mut dyn Visit) {
        // SAFETY: the address is that of a live `Listed`, which starts with its own function.
        unsafe { (*self.address.cast::<Runs>())(self.address, offset, len, cut, visit) };
    }

    /// Copies `len` private bytes from `from` into the buffer at `offset`.
    ///
    /// # Safety
    ///
    /// The buffer is valid for writes and holds the range, and `from` is valid and apart from it.
    pub(crate) unsafe fn fill(self, offset: usize, from: *const u8, len: usize) {
        // SAFETY: the runs may be written, and `from` holds their bytes and lies apart.
        unsafe {
            self.runs(offset, len, move |done, run, len| copy_private(from.add(done), run, len))
        }
    }

    /// Copies `len` bytes of the buffer from `offset` to `into`.
    ///
    /// # Safety
    ///
    /// The buffer is valid and holds the range, and `into` is valid for writes and apart from it.
    pub(crate) unsafe fn drain(self, offset: usize, into: *mut u8, len: usize) {
        // SAFETY: the runs are valid, and `into` has room for them and lies apart.
        unsafe {
            self.runs(offset, len, move |done, run, len| copy_private(run, into.add(done), len))
        }
    }
}

/// A [`Buffer`] that has a lifetime. Holding one proves that its bytes, and its list if it has one,
/// may be read for `'a`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Readable<'a>(Buffer, PhantomData<&'a [u8]>);

impl<'a> Readable<'a> {
    pub const EMPTY: Self = Self(Buffer::EMPTY, PhantomData);

    pub fn of(data: &'a (impl Data + ?Sized)) -> Self {
        Self(data.buffer(), PhantomData)
    }

    /// # Safety
    ///
    /// The buffer may be read, and nothing writes it, for `'a`.
    pub unsafe fn new(buffer: Buffer) -> Self {
        Self(buffer, PhantomData)
    }

    pub fn buffer(self) -> Buffer {
        self.0
    }

    /// Its bytes, unless it is a list.
    pub fn bytes(self) -> Option<ReadableBytes<'a>> {
        let Buffer { address, len, listed } = self.0;
        (!listed).then_some(ReadableBytes { address, len, borrow: PhantomData })
    }
}

/// A [`Buffer`] that has a lifetime. Holding one proves that its bytes may be given any values, and
/// that nothing else uses them, for `'a`.
#[repr(transparent)]
pub(crate) struct Writable<'a>(Buffer, PhantomData<&'a mut [u8]>);

impl<'a> Writable<'a> {
    pub fn of(data: &'a mut (impl DataMut + ?Sized)) -> Self {
        Self(data.buffer_mut(), PhantomData)
    }

    /// # Safety
    ///
    /// The buffer may be written, and nothing else uses it, for `'a`.
    pub unsafe fn new(buffer: Buffer) -> Self {
        Self(buffer, PhantomData)
    }

    pub fn buffer(&self) -> Buffer {
        self.0
    }

    /// Its bytes, unless it is a list.
    pub fn into_bytes(self) -> Option<WritableBytes<'a>> {
        let address = self.0.contiguous()?;
        Some(WritableBytes { address, len: self.0.len, borrow: PhantomData })
    }
}

/// A [`Readable`] that is one run, and so travels in two registers. It is no slice, since C may pass
/// padding, or a null pointer with no bytes.
#[derive(Clone, Copy)]
pub(crate) struct ReadableBytes<'a> {
    address: *mut u8,
    len: usize,
    borrow: PhantomData<&'a [u8]>,
}

impl<'a> ReadableBytes<'a> {
    pub fn into_parts(self) -> (*const u8, usize) {
        (self.address, self.len)
    }

    pub fn len(self) -> usize {
        self.len
    }

    pub fn readable(self) -> Readable<'a> {
        Readable(Buffer::new(self.address, self.len), PhantomData)
    }
}

/// The same for a [`Writable`].
pub(crate) struct WritableBytes<'a> {
    address: *mut u8,
    len: usize,
    borrow: PhantomData<&'a mut [u8]>,
}

impl WritableBytes<'_> {
    /// # Safety
    ///
    /// The bytes may be written, and nothing else uses them, while this lives.
    pub unsafe fn new(address: *mut u8, len: usize) -> Self {
        Self { address, len, borrow: PhantomData }
    }

    pub fn parts(&self) -> (*mut u8, usize) {
        (self.address, self.len)
    }

    /// Itself, loaded from where it lies, so that it need not be kept in registers meanwhile.
    pub fn reload(&mut self) -> WritableBytes<'_> {
        WritableBytes {
            address: reload(&self.address),
            len: reload(&self.len),
            borrow: PhantomData,
        }
    }
}

/// Loads a value that the compiler would otherwise keep in a register.
pub(crate) fn reload<T: Copy>(value: &T) -> T {
    // SAFETY: it is a reference.
    unsafe { ptr::read_volatile(value) }
}

/// Zeroes a value, with no `memset` to link.
///
/// # Safety
///
/// `value` is valid for writes.
pub(crate) unsafe fn zero<T>(value: *mut T) {
    const { assert!(align_of::<T>() >= align_of::<usize>()) };
    let (mut word, end) = (value.cast::<usize>(), value.wrapping_add(1).cast());
    while word != end {
        // SAFETY: the word lies in the value, whose size is a multiple of its alignment.
        unsafe { word.write_volatile(0) };
        word = word.wrapping_add(1);
    }
}

pub(crate) mod sealed {
    /// # Safety
    ///
    /// It gives a buffer that is valid for reads while `self` is borrowed.
    pub unsafe trait Read {
        fn buffer(&self) -> super::Buffer;
    }

    /// # Safety
    ///
    /// It gives a buffer that is valid for writes of any bytes while `self` is borrowed.
    pub unsafe trait Write {
        fn buffer_mut(&mut self) -> super::Buffer;
    }
}

/// What can be sent: a slice or array of plain data, or a [`list`](crate::list).
pub trait Data: sealed::Read {}

/// What can be received into: a slice or array of plain data, or a [`list`](crate::list).
pub trait DataMut: sealed::Write {}

impl<D: sealed::Read + ?Sized> Data for D {}
impl<D: sealed::Write + ?Sized> DataMut for D {}

// SAFETY: the type proves it.
unsafe impl sealed::Read for Readable<'_> {
    fn buffer(&self) -> Buffer {
        self.0
    }
}

// SAFETY: the type proves it.
unsafe impl sealed::Write for Writable<'_> {
    fn buffer_mut(&mut self) -> Buffer {
        self.0
    }
}

// SAFETY: the buffer is the slice.
unsafe impl<T: NoUninit> sealed::Read for [T] {
    fn buffer(&self) -> Buffer {
        Buffer::new(self.as_ptr().cast(), size_of_val(self))
    }
}

// SAFETY: the buffer is the array.
unsafe impl<T: NoUninit, const N: usize> sealed::Read for [T; N] {
    fn buffer(&self) -> Buffer {
        self.as_slice().buffer()
    }
}

// SAFETY: the buffer is the slice, and any bytes are a `T`.
unsafe impl<T: Pod> sealed::Write for [T] {
    fn buffer_mut(&mut self) -> Buffer {
        let len = size_of_val(self);
        Buffer::new(self.as_mut_ptr().cast(), len)
    }
}

// SAFETY: the buffer is the array, and any bytes are a `T`.
unsafe impl<T: Pod, const N: usize> sealed::Write for [T; N] {
    fn buffer_mut(&mut self) -> Buffer {
        self.as_mut_slice().buffer_mut()
    }
}
