//! The sizes of every table, chosen at compile time.

use moc_hal::Deadline;

use crate::capacity::sealed::Storage;
use crate::capacity::{Capacity, Count};
use crate::slab::{IfTagged, Index, OneMore, RankKey};

/// A rank in the world.
pub(crate) type Peer<C> = RankKey<<C as Config>::Ranks>;

/// The envelopes of a lane. One is always free, so that each message can name the next one's.
pub(crate) type Envelopes<C> = OneMore<<C as Config>::Ids>;
/// A message ID: the index of an envelope, and of its record in the sender's table for one peer.
pub(crate) type Id<C> = Index<Envelopes<C>>;
/// State that takes no room in a configuration with no tagged messages.
pub(crate) type Tagged<T, C> = IfTagged<T, <C as Config>::Ids>;

/// The one list of the settings. [`Config`], [`config!`], the C library and the tool are made from it.
///
/// The text after a setting is the variable that sets it in the C library. The tool gives an `inherited`
/// one the value that it has in the Rust program beside. A new constant needs only its entry here, and
/// a new count also needs a size in each preset.
#[doc(hidden)]
#[macro_export]
macro_rules! __settings {
    ($($request:tt)*) => { $crate::__from_settings! {
        ($($request)*)
        counts {
            /// The most ranks, 1 to 32. The HAL gives the real number.
            Ranks;
            /// *Shared.* The words of payload that fit an envelope, 4 to 126.
            InlineWords, "MOC_MPI_INLINE_WORDS" inherited;
            /// *Shared.* Messages to each peer that have not been received, 3 to 8,191. One is kept for
            /// collectives. With 0, which only [`config!`](crate::config!) can set, there are no tagged
            /// messages, and a call that needs them fails the build.
            Ids, "MOC_MPI_IDS" inherited;
            /// One more than the receive requests under way at once, 2 to 32,768. Blocking calls and
            /// futures take no entry.
            Receives;
            /// Messages in the staging arena at once, at most 65,534.
            Blocks, "MOC_MPI_BLOCKS";
            /// Communicators at once, in units of 32, at most 128.
            ContextWords;
            /// *Shared.* The stack that a collective uses for partial results: at least 32 bytes, and two
            /// elements.
            ScratchBytes, "MOC_MPI_SCRATCH_BYTES" inherited;
        }
        constants {
            /// *Shared.* A power of two, from 4, that no core's cache line or DMA alignment exceeds.
            LINE: usize = 64, "MOC_MPI_LINE" inherited;
            /// The bytes of a chunk: what moves at a time if a receiver cannot reach the buffer.
            PIECE: usize = 2048, "MOC_MPI_PIECE";
            /// The bytes of the staging arena.
            ARENA: usize = 4096, "MOC_MPI_ARENA";
            /// A standard send of up to this many bytes is staged, so that it need not wait for its
            /// receiver. A longer one is fetched from the sender's buffer, with one copy.
            STAGED: usize = 1024, "MOC_MPI_STAGED";
            /// The most bytes that one step of progress copies or waits for. A call that ends at once
            /// spends at most a sixteenth of this on other requests.
            STEP_BYTES: usize = 64 * 1024, "MOC_MPI_STEP_BYTES";
            /// The version of the application's own protocol. Two ranks link if their ranges of versions
            /// overlap, and [`peer_version`](crate::Kernel::peer_version) gives the other's.
            APP_VERSION: u32 = 0, "MOC_MPI_APP_VERSION" inherited;
            /// The oldest version that this image still speaks, if that is not `APP_VERSION`.
            OLDEST_APP_VERSION: Option<u32> = None, "MOC_MPI_OLDEST_APP_VERSION" inherited;
            /// Whether a peer's restart is acknowledged without being asked. What was under way still
            /// fails, but a call that starts afterwards goes to the new boot, with no error to show it.
            RELINKS: bool = false, "MOC_MPI_RELINKS" inherited;
            /// The bytes of the *annex*, the part of the window in which `moc-services` keeps all that it has.
            ANNEX: usize = 0, "MOC_MPI_ANNEX" inherited;
            /// The bytes at the end of the window in which `moc-services` keeps frames. A peer may go on reading
            /// them after this rank has restarted, so a later image for the same core needs at least as many.
            FRAMES: usize = 0, "MOC_MPI_FRAMES" inherited;
        }
    } };
}

/// Answers a request to `__settings!`, given its list.
#[doc(hidden)]
#[macro_export]
macro_rules! __from_settings {
    // The items of the trait.
    (
        (declarations)
        counts { $($(#[$count_doc:meta])* $count:ident $(, $count_in_c:literal $($_a:ident)?)?;)* }
        constants { $(
            $(#[$doc:meta])* $constant:ident: $type:ty = $default:expr, $in_c:literal $($_b:ident)?;
        )* }
    ) => {
        $(
            $(#[$count_doc])*
            $(#[doc = concat!("\n In C, it is `", $count_in_c, "`.")])?
            type $count: $crate::Capacity;
        )*
        $(
            $(#[$doc])*
            #[doc = concat!("\n In C, it is `", $in_c, "`.")]
            const $constant: $type = $default;
        )*
    };
    // The other requests need only some columns: the counts, the constants, and then each setting that
    // C has, with its variable and its type.
    (
        ($($request:tt)*)
        counts { $($(#[$_a:meta])* $count:ident $(, $count_in_c:literal $($count_mark:ident)?)?;)* }
        constants { $(
            $(#[$_b:meta])* $constant:ident: $type:ident $(<$inner:ty>)? = $_c:expr,
            $in_c:literal $($mark:ident)?;
        )* }
    ) => {
        $crate::__from_settings! {
            $($request)*
            [$($count)*]
            [$($constant: $type $(<$inner>)?,)*]
            [$($($count $count_in_c usize $($count_mark)?,)?)* $($constant $in_c $type $($mark)?,)*]
        }
    };

    (structure [$($count:ident)*] [$($constant:ident: $type:ty,)*] $_in_c:tt) => {
        /// Every setting of a [`Config`] as a field, so that `config!` can use a struct's update syntax.
        #[allow(non_snake_case, missing_docs, reason = "the fields are the items of `Config`")]
        #[derive(Debug, PartialEq)]
        pub struct Settings {
            $(pub $count: usize,)*
            $(pub $constant: $type,)*
        }

        impl Settings {
            /// Those of `C`.
            pub const fn of<C: Config>() -> Self {
                Self { $($count: C::$count::N,)* $($constant: C::$constant,)* }
            }
        }
    };

    // The items of a `Config` that has the constant `$values`, and spills if `$spills` is 1.
    (
        items($values:ident, spills = $spills:literal)
        [$($count:ident)*] [$($constant:ident: $type:ty,)*] $_in_c:tt
    ) => {
        $(type $count = $crate::__from_settings!(@count $count $values $spills);)*
        $(const $constant: $type = $values.$constant;)*
    };
    (@count Ids $values:ident $spills:literal) => {
        $crate::Count<{ $values.Ids }, { ($values.Ids != 0) as usize }>
    };
    (@count Receives $values:ident $spills:literal) => { $crate::Count<{ $values.Receives }, 1, $spills> };
    (@count $count:ident $values:ident $spills:literal) => { $crate::Count<{ $values.$count }> };

    // The counts of a `Config` that has those of `$base`, which may be generic.
    (counts_of($base:ty) [$($count:ident)*] $_constants:tt $_in_c:tt) => {
        $(type $count = <$base as $crate::Config>::$count;)*
    };

    // `$base`, but for each setting for whose variable the macro `$read` has a number.
    (
        overridden($base:expr, $read:ident) $_counts:tt $_constants:tt
        [$($name:ident $in_c:literal $type:ident $($_mark:ident)?,)*]
    ) => {{
        let mut values = $base;
        $(if let Some(number) = $read!($in_c) {
            values.$name = $crate::__from_settings!(@value $type number);
        })*
        values
    }};
    (@value bool $number:ident) => { $number != 0 };
    (@value Option $number:ident) => { Some($number as _) };
    (@value $type:ident $number:ident) => { $number as $type };

    // An array of the variable of each inherited setting, with its number in `$values`.
    (
        inherited($values:ident) $_counts:tt $_constants:tt
        [$($name:ident $in_c:literal $type:ident $($mark:ident)?,)*]
    ) => {
        [$($(($in_c, $crate::__from_settings!(@$mark $type $values.$name)),)?)*]
    };
    (@inherited Option $value:expr) => { match $value { Some(number) => number, None => u32::MAX } };
    (@inherited $type:ident $value:expr) => { $value as u32 };
}

/// The sizes of a kernel's tables. Start from [`Small`], [`Standard`], [`Packet`] or [`Large`], and
/// change what you need with [`config!`](crate::config!).
///
/// Settings marked *shared* shape the window, so every rank must use the same; a pair that differs
/// is refused with the setting's name. The others are each rank's own business. A value out of
/// range fails the build.
///
/// Only a configuration with generic parameters has to implement the trait by hand:
///
/// ```
/// use moc_kernel::{Config, Count};
///
/// struct Audio<const RANKS: usize>;
///
/// impl<const RANKS: usize> Config for Audio<RANKS> {
///     type Ranks = Count<RANKS>;
///     type InlineWords = Count<16>;
///     type Ids = Count<14>;
///     type Receives = Count<4>;
///     type Blocks = Count<4>;
///     type ContextWords = Count<1>;
///     type ScratchBytes = Count<256>;
///     const STAGED: usize = 256;
///     const APP_VERSION: u32 = 3;
/// }
///
/// const SHARED_BYTES: usize = moc_kernel::shared_bytes::<Audio<2>>(2);
/// assert!(SHARED_BYTES < 24 * 1024);
/// ```
pub trait Config: 'static {
    __settings!(declarations);

    /// The work of a library above the kernel that every wait carries on. A program leaves it alone.
    const BACKGROUND: Option<Background> = None;
}

/// Calls that a wait makes, and that may use the kernel.
#[derive(Clone, Copy)]
pub struct Background {
    advance: fn() -> bool,
    alarm: fn(Deadline) -> Deadline,
    release: fn(),
}

impl Background {
    /// Each function becomes the method of its name.
    ///
    /// # Safety
    ///
    /// `release` never unwinds, and calls the kernel only through
    /// [`Spiller::release`](crate::raw::Spiller::release). It may run while a request has no guard yet.
    ///
    /// ```compile_fail,E0133
    /// moc_kernel::raw::Background::new(|| false, |deadline| deadline, || panic!());
    /// ```
    #[allow(unsafe_code)]
    pub const unsafe fn new(
        advance: fn() -> bool,
        alarm: fn(Deadline) -> Deadline,
        release: fn(),
    ) -> Self {
        Self { advance, alarm, release }
    }

    /// It comes after each pass, and says whether another is needed before a sleep.
    pub fn advance(&self) -> bool {
        (self.advance)()
    }

    /// It may bring the end of the coming sleep forward.
    pub fn alarm(&self, deadline: Deadline) -> Deadline {
        (self.alarm)(deadline)
    }

    /// It comes on the way out of a call that has used up a spilled message.
    pub fn release(&self) {
        (self.release)();
    }
}

/// Defines a [`Config`] that is another one with some settings changed.
///
/// ```
/// use moc_kernel::{Capacity, Config, Standard};
///
/// moc_kernel::config!(pub struct Audio: Standard<2> { ARENA: 8192, InlineWords: 48 });
///
/// assert_eq!((Audio::ARENA, <Audio as Config>::InlineWords::N), (8192, 48));
/// assert_eq!(Audio::PIECE, Standard::<2>::PIECE);
/// ```
///
/// The names are those of [`Config`], and each takes a constant expression, with no [`Count`]
/// around it. A misspelt name fails the build, and the compiler suggests the right one:
///
/// ```compile_fail,E0560
/// moc_kernel::config!(struct Audio: moc_kernel::Standard<2> { AREMA: 8192 });
/// ```
#[macro_export]
macro_rules! config {
    (@check SLOTS) => {
        compile_error!("SLOTS is gone: an envelope is now its message ID, so `Ids` sets both. See CHANGELOG.md");
    };
    (@check Unmatched) => {
        compile_error!("Unmatched is gone: add it to `Ids`, since a message now waits in its envelope. See CHANGELOG.md");
    };
    (@check SHORT_WAYS) => {
        compile_error!("SHORT_WAYS is gone: every configuration has the early returns. See CHANGELOG.md");
    };
    (@check $setting:ident) => {};

    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident: $base:ty { $($setting:ident: $value:expr),* $(,)? }
    ) => {
        $(#[$attribute])*
        #[derive(Debug)]
        $visibility struct $name;

        const _: () = {
            $($crate::config!(@check $setting);)*

            #[allow(clippy::needless_update)]
            const __MOC: $crate::Settings =
                $crate::Settings { $($setting: $value,)* ..$crate::Settings::of::<$base>() };

            impl $crate::Config for $name {
                $crate::__settings!(items(__MOC, spills = 0));
            }
        };
    };
}

__settings!(structure);

impl Settings {
    /// How many variables of the C library take their values from the Rust program beside it.
    pub const INHERITED: usize = {
        let any = Self::of::<Small>();
        __settings!(inherited(any)).len()
    };

    /// Each of those variables, with its value beside a program of configuration `C`.
    pub const fn inherited<C: Config>() -> [(&'static str, u32); Self::INHERITED] {
        // It is spelt out, so that it holds also if the C program is given a later version.
        let values = Self { OLDEST_APP_VERSION: Some(oldest_version::<C>()), ..Self::of::<C>() };
        __settings!(inherited(values))
    }
}

/// For the smallest chips, without caches: 8 unreceived messages to a peer, and 4 receive requests.
#[derive(Debug)]
pub struct Small<const RANKS: usize = 2>;

impl<const RANKS: usize> Config for Small<RANKS> {
    type Ranks = Count<RANKS>;
    type InlineWords = Count<4>;
    type Ids = Count<9>;
    type Receives = Count<5>;
    type Blocks = Count<1>;
    type ContextWords = Count<1>;
    type ScratchBytes = Count<64>;
    const LINE: usize = 4;
    const PIECE: usize = 32;
    const ARENA: usize = 32;
    const STAGED: usize = 0;
}

/// The default: 32 unreceived messages to each peer, of which those up to 1 KiB are copied at once.
#[derive(Debug)]
pub struct Standard<const RANKS: usize>;

impl<const RANKS: usize> Config for Standard<RANKS> {
    type Ranks = Count<RANKS>;
    type InlineWords = Count<16>;
    type Ids = Count<33>;
    type Receives = Count<33>;
    type Blocks = Count<16>;
    type ContextWords = Count<1>;
    type ScratchBytes = Count<1024>;
}

/// For messages of up to 496 bytes, which all fit an envelope, so a handler can send them. It holds
/// fewer than [`Standard`], in more shared RAM.
#[derive(Debug)]
pub struct Packet<const RANKS: usize>;

impl<const RANKS: usize> Config for Packet<RANKS> {
    type Ranks = Count<RANKS>;
    type InlineWords = Count<124>;
    type Ids = Count<12>;
    type Receives = Count<33>;
    type Blocks = Count<8>;
    type ContextWords = Count<1>;
    type ScratchBytes = Count<992>;
    const PIECE: usize = 256;
    const ARENA: usize = 2048;
    const STAGED: usize = 496;
}

/// For ranks with megabytes: thousands of requests and communicators.
#[derive(Debug)]
pub struct Large<const RANKS: usize>;

impl<const RANKS: usize> Config for Large<RANKS> {
    type Ranks = Count<RANKS>;
    type InlineWords = Count<37>;
    type Ids = Count<2176>;
    type Receives = Count<8192>;
    type Blocks = Count<256>;
    type ContextWords = Count<128>;
    type ScratchBytes = Count<32768>;
    const PIECE: usize = 32 * 1024;
    const ARENA: usize = 1024 * 1024;
    const STAGED: usize = 16 * 1024;
    const STEP_BYTES: usize = 1024 * 1024;
}

/// Fails the build, naming the setting, if `C` is out of range.
pub(crate) const fn validate<C: Config>() {
    assert!(matches!(C::Ranks::N, 1..=moc_hal::MAX_RANKS), "Ranks must be 1 to 32");
    assert!(C::LINE.is_power_of_two() && C::LINE >= 4, "LINE must be a power of two, from 4");
    assert!(
        C::ANNEX <= 1 << 24 && C::ANNEX.is_multiple_of(4),
        "ANNEX must be whole words, to 16 MiB"
    );
    assert!(C::FRAMES <= 1 << 26, "FRAMES must be at most 64 MiB");
    assert!(oldest_version::<C>() <= C::APP_VERSION, "OLDEST_APP_VERSION is after APP_VERSION");
    let is_count = C::Ids::TAGGED == 1 || C::Ids::TAGGED == 0 && C::Ids::N == 0;
    assert!(is_count, "Ids must be a Count with one parameter");
    if C::Ids::TAGGED == 0 {
        return;
    }
    assert!(matches!(C::InlineWords::N, 4..=126), "InlineWords must be 4 to 126");
    assert!(matches!(C::Ids::N, 3..=8_191), "Ids must be 3 to 8,191");
    assert!(C::Blocks::N < 65_535, "Blocks must be at most 65,534");
    assert!(matches!(C::Receives::N, 2..=32_768), "Receives must be 2 to 32,768");
    assert!(matches!(C::ContextWords::N, 1..=128), "ContextWords must be 1 to 128");
    assert!(C::ScratchBytes::N >= 32, "ScratchBytes must be at least 32");
    assert!(
        matches!(C::PIECE, 1..=0x1000_0000) && C::PIECE.is_multiple_of(4),
        "PIECE must be whole words, to 256 MiB"
    );
    assert!(C::ARENA <= 1 << 30, "ARENA must be at most 1 GiB");
    assert!(C::STEP_BYTES > 0, "STEP_BYTES must not be 0");
}

/// Whether configuration `C` has tables for tagged messages.
pub(crate) const fn is_tagged<C: Config>() -> bool {
    C::Ids::TAGGED != 0
}

/// Whether a kernel of configuration `C` spills unmatched messages, and lets its peers do so.
pub(crate) const fn spills<C: Config>() -> bool {
    <C::Receives as Storage>::Spills::TAGGED != 0
}

/// A `T` in a kernel that [`spills`], and otherwise nothing.
pub(crate) type IfSpills<T, C> = IfTagged<T, <<C as Config>::Receives as Storage>::Spills>;

pub(crate) const fn oldest_version<C: Config>() -> u32 {
    match C::OLDEST_APP_VERSION {
        Some(oldest) => oldest,
        None => C::APP_VERSION,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_that_are_not_named_are_those_of_the_base() {
        config!(struct Same: Small<3> {});
        config!(struct Roomy: Large<5> { APP_VERSION: 7 });
        config!(struct Roomier: Roomy { Ids: 2 * 2048, });
        assert_eq!(Settings::of::<Same>(), Settings::of::<Small<3>>());
        let expected = Settings { APP_VERSION: 7, Ids: 4096, ..Settings::of::<Large<5>>() };
        assert_eq!(Settings::of::<Roomier>(), expected);
    }

    #[test]
    fn c_inherits_the_shared_settings_and_the_versions() {
        config!(struct Third: Small<2> { APP_VERSION: 3, RELINKS: true, ANNEX: 20 });
        let inherited = Settings::inherited::<Third>();
        let value = |name| inherited.iter().find(|it| it.0 == name).map(|it| it.1);
        assert_eq!(["MOC_MPI_IDS", "MOC_MPI_ANNEX"].map(value), [Some(9), Some(20)]);
        assert_eq!(
            ["MOC_MPI_OLDEST_APP_VERSION", "MOC_MPI_RELINKS"].map(value),
            [Some(3), Some(1)]
        );
        assert_eq!(value("MOC_MPI_ARENA"), None);
    }

    #[test]
    fn a_variable_changes_its_own_setting_and_no_other() {
        macro_rules! read {
            ($variable:literal) => {
                match $variable {
                    "MOC_MPI_IDS" | "MOC_MPI_OLDEST_APP_VERSION" | "MOC_MPI_RELINKS" => {
                        Some(5usize)
                    }
                    _ => None,
                }
            };
        }
        config!(struct Same: Small<2> { Ids: 5, OLDEST_APP_VERSION: Some(5), RELINKS: true });
        assert_eq!(__settings!(overridden(Settings::of::<Small>(), read)), Settings::of::<Same>());
    }

    #[test]
    fn each_name_changes_its_own_setting() {
        config!(struct All: Standard<2> {
            Ranks: 3, InlineWords: 4, Ids: 5, Receives: 7, Blocks: 8,
            ContextWords: 9, ScratchBytes: 10, LINE: 11, PIECE: 13, ARENA: 14,
            STAGED: 15, STEP_BYTES: 16, APP_VERSION: 17,
            OLDEST_APP_VERSION: Some(1), RELINKS: true, ANNEX: 20, FRAMES: 21,
        });
        type Tables = (<All as Config>::Ranks, <All as Config>::InlineWords, <All as Config>::Ids);
        let _: Tables = (Count::<3>, Count::<4>, Count::<5>);
        let Settings { Receives, Blocks, ContextWords, ScratchBytes, .. } = Settings::of::<All>();
        assert_eq!([Receives, Blocks, ContextWords, ScratchBytes], [7, 8, 9, 10]);
        let sizes = [All::LINE, All::PIECE, All::ARENA, All::STAGED, All::STEP_BYTES];
        assert_eq!((sizes, All::APP_VERSION), ([11, 13, 14, 15, 16], 17));
        assert_eq!((All::OLDEST_APP_VERSION, All::RELINKS), (Some(1), true));
        assert_eq!((All::ANNEX, All::FRAMES), (20, 21));
    }
}
