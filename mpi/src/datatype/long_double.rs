//! C's `long double`, which Rust has no type for.

#[cfg(target_arch = "arm")]
pub type LongDouble = f64;

#[cfg(not(target_arch = "arm"))]
pub use self::wide::LongDouble;

#[cfg(not(target_arch = "arm"))]
mod wide {
    use core::cmp::Ordering;
    use core::ops::{Add, Mul, Neg};

    /// The x87's 80 bits on x86-64, and IEEE 754's 128 elsewhere.
    #[derive(Clone, Copy)]
    #[repr(C, align(16))]
    pub struct LongDouble([u64; 2]);

    #[cfg(target_arch = "x86_64")]
    macro_rules! compute {
        ($left:ident, $right:ident, $instruction:literal, $routine:ident) => {{
            let mut result = $left;
            // SAFETY: it reads and writes only the two values, and leaves the x87's stack empty.
            unsafe {
                core::arch::asm!(
                    "fld tbyte ptr [{0}]", "fld tbyte ptr [{1}]", $instruction, "fstp tbyte ptr [{0}]",
                    in(reg) &raw mut result, in(reg) &raw const $right,
                    out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
                    out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _,
                    options(nostack),
                );
            }
            result
        }};
    }

    #[cfg(any(target_arch = "riscv32", target_arch = "riscv64"))]
    macro_rules! compute {
        ($left:ident, $right:ident, $instruction:literal, $routine:ident) => {{
            // The C compiler's own routine. RISC-V passes the type as it does this struct.
            unsafe extern "C" {
                safe fn $routine(left: LongDouble, right: LongDouble) -> LongDouble;
            }
            $routine($left, $right)
        }};
    }

    #[cfg(target_arch = "aarch64")]
    macro_rules! compute {
        ($left:ident, $right:ident, $instruction:literal, $routine:ident) => {{
            let mut result = $left;
            // SAFETY: it calls the C compiler's own routine, which takes and gives vector
            // registers and preserves x20.
            unsafe {
                core::arch::asm!(
                    "ldr q0, [x20]", "ldr q1, [x0]", concat!("bl ", stringify!($routine)), "str q0, [x20]",
                    in("x20") &raw mut result, in("x0") &raw const $right,
                    clobber_abi("C"),
                );
            }
            result
        }};
    }

    macro_rules! operators {
        ($($trait:ident $method:ident $instruction:literal $routine:ident;)*) => {$(
            impl $trait for LongDouble {
                type Output = Self;

                fn $method(self, other: Self) -> Self {
                    compute!(self, other, $instruction, $routine)
                }
            }
        )*};
    }

    operators! {
        Add add "faddp st(1), st" __addtf3;
        Mul mul "fmulp st(1), st" __multf3;
    }

    impl Neg for LongDouble {
        type Output = Self;

        fn neg(self) -> Self {
            let sign = if cfg!(target_arch = "x86_64") { 1 << 15 } else { 1 << 63 };
            Self([self.0[0], self.0[1] ^ sign])
        }
    }

    impl LongDouble {
        /// An integer that is ordered as the value is, unless that is not a number.
        fn key(self) -> Option<i128> {
            let bits = u128::from(self.0[1]) << 64 | u128::from(self.0[0]);
            let (bits, infinity) = if cfg!(target_arch = "x86_64") {
                (bits << 48, 0xffff << 111)
            } else {
                (bits, 0x7fff << 112)
            };
            let magnitude = (bits << 1 >> 1) as i128;
            (magnitude <= infinity).then_some(if bits >> 127 == 0 { magnitude } else { -magnitude })
        }
    }

    impl PartialEq for LongDouble {
        fn eq(&self, other: &Self) -> bool {
            self.partial_cmp(other) == Some(Ordering::Equal)
        }
    }

    impl PartialOrd for LongDouble {
        fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
            Some(self.key()?.cmp(&other.key()?))
        }
    }
}
