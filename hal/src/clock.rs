//! Ticks and deadlines.

use core::time::Duration;

use embedded_hal::delay::DelayNs;

const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// A counter that rises steadily.
pub trait Clock {
    /// The count now. It may wrap only at 2<sup>64</sup>, so extend a narrower timer.
    fn now(&self) -> u64;

    /// How fast the count rises. Not zero.
    fn ticks_per_second(&self) -> u32;

    /// Whether this count is the same on every core that says so. A time that one of them noted
    /// then means the same to the others.
    fn is_shared(&self) -> bool {
        false
    }

    /// The deadline that is at least `wait` from now, and less than two ticks later than that.
    /// For no wait at all, it has passed.
    fn after(&self, wait: Duration) -> Deadline {
        let rate = u64::from(self.ticks_per_second());
        // The tick under way may be nearly over, so it does not count.
        let fraction =
            u64::from(whole_seconds(u64::from(wait.subsec_nanos()) * rate + NANOS_PER_SECOND - 1))
                + u64::from(!wait.is_zero());
        let ticks = wait.as_secs().saturating_mul(rate).saturating_add(fraction);
        // A wrapping comparison cannot tell half the range ahead from the past.
        if ticks > i64::MAX as u64 {
            return Deadline::NEVER;
        }
        Deadline::at(self.now().wrapping_add(ticks))
    }

    /// The time that `ticks` take, rounded down.
    fn duration(&self, ticks: u64) -> Duration {
        duration_at(self.ticks_per_second(), ticks)
    }
}

/// `nanos / NANOS_PER_SECOND`, where that fits 32 bits. It is a long division by 11 bits at a time, since
/// a division of 64 bits would link 1 KiB of code on a small core.
#[inline(always)]
fn whole_seconds(nanos: u64) -> u32 {
    const ODD_PART: u32 = (NANOS_PER_SECOND >> 9) as u32;
    let digit = |(quotient, rest): (u32, u32), shift: u32| {
        let part = rest << 11 | (nanos >> shift) as u32 & 0x7ff;
        (quotient << 11 | (part / ODD_PART), part % ODD_PART)
    };
    digit(digit(digit((0, (nanos >> 42) as u32), 31), 20), 9).0
}

/// [`Clock::duration`] for a clock with this `rate`.
#[inline]
pub fn duration_at(rate: u32, ticks: u64) -> Duration {
    let rate = rate.max(1);
    // A small core takes long to divide 64 bits, which the usual rates spare a short time.
    if ticks < rate.into() && (NANOS_PER_SECOND as u32).is_multiple_of(rate) {
        return Duration::new(0, ticks as u32 * (NANOS_PER_SECOND as u32 / rate));
    }
    let rate = u64::from(rate);
    Duration::new(ticks / rate, (ticks % rate * NANOS_PER_SECOND / rate) as u32)
}

/// The tick at which a wait gives up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Deadline(u64);

impl Deadline {
    /// Wait for as long as it takes.
    pub const NEVER: Self = Self(u64::MAX);

    /// The deadline at `tick` of the core's [`Clock`].
    pub const fn at(tick: u64) -> Self {
        // The last tick spells "never", so a real deadline there moves one tick on.
        Self(if tick == u64::MAX { 0 } else { tick })
    }

    /// The ticks left at `now`: zero once it has passed, and `None` for [`Deadline::NEVER`].
    #[inline]
    pub fn ticks_left(self, now: u64) -> Option<u64> {
        (self != Self::NEVER).then(|| (self.0.wrapping_sub(now) as i64).max(0) as u64)
    }

    /// Whichever of the two comes first.
    #[must_use]
    pub fn earlier(self, other: Self) -> Self {
        let is_first = self != Self::NEVER && (self.0.wrapping_sub(other.0) as i64) < 0;
        if is_first || other == Self::NEVER { self } else { other }
    }

    /// Whether the time is up. [`Deadline::NEVER`] does not read the clock.
    #[inline]
    pub fn has_passed(self, clock: &(impl Clock + ?Sized)) -> bool {
        self != Self::NEVER && self.ticks_left(clock.now()) == Some(0)
    }
}

/// A busy-waiting [`DelayNs`] over any [`Clock`].
#[derive(Debug)]
pub struct ClockDelay<'a, C>(pub &'a C);

impl<C: Clock> DelayNs for ClockDelay<'_, C> {
    fn delay_ns(&mut self, ns: u32) {
        let deadline = self.0.after(Duration::from_nanos(ns.into()));
        while !deadline.has_passed(self.0) {}
    }
}

#[cfg(test)]
mod tests {
    use core::cell::Cell;

    use super::*;

    /// A 32,768 Hz clock that moves `step` ticks each time it is read.
    struct Watch {
        count: Cell<u64>,
        step: u64,
    }

    fn watch(count: u64, step: u64) -> Watch {
        Watch { count: Cell::new(count), step }
    }

    impl Clock for Watch {
        fn now(&self) -> u64 {
            self.count.replace(self.count.get().wrapping_add(self.step))
        }

        fn ticks_per_second(&self) -> u32 {
            32_768
        }
    }

    #[test]
    fn a_wait_is_rounded_up_to_whole_ticks_after_the_one_under_way() {
        assert_eq!(watch(10, 0).after(Duration::from_nanos(1)), Deadline::at(12));
        assert_eq!(watch(0, 0).after(Duration::from_millis(1500)), Deadline::at(49_153));
        assert_eq!(watch(0, 0).duration(49_152), Duration::from_millis(1500));
    }

    #[test]
    fn the_long_division_agrees_with_the_plain_one() {
        let most = (u64::from(u32::MAX) + 1) * NANOS_PER_SECOND - 1;
        let spread = (0..100_000u64).map(|it| it.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (it % 64));
        let edges = (0..32).flat_map(|bit| [0, 1].map(|less| (NANOS_PER_SECOND << bit) - less));
        for nanos in spread.map(|it| it % most).chain(edges).chain([most]) {
            assert_eq!(u64::from(whole_seconds(nanos)), nanos / NANOS_PER_SECOND, "{nanos}");
        }
    }

    #[test]
    fn no_wait_has_passed_at_once() {
        assert!(watch(10, 0).after(Duration::ZERO).has_passed(&watch(10, 0)));
    }

    #[test]
    fn a_deadline_holds_across_the_wrap_of_the_clock() {
        let deadline = watch(u64::MAX - 5, 0).after(Duration::from_secs(1));
        assert!(!deadline.has_passed(&watch(u64::MAX, 0)));
        assert!(!deadline.has_passed(&watch(32_762, 0)));
        assert!(deadline.has_passed(&watch(32_763, 0)));
    }

    #[test]
    fn only_an_unreachable_wait_means_never() {
        assert_eq!(watch(7, 0).after(Duration::MAX), Deadline::NEVER);
        assert!(Deadline::at(u64::MAX).has_passed(&watch(0, 0)));
        assert!(!Deadline::NEVER.has_passed(&watch(u64::MAX, 0)));
    }

    #[test]
    fn a_delay_lasts_at_least_its_time() {
        let clock = watch(0, 1);
        ClockDelay(&clock).delay_ms(1000);
        assert!((32_769..33_000).contains(&clock.count.get()));
    }
}
