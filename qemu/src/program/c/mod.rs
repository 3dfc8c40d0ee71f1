//! C programs that use MPI.
//!
//! For `host` the compiler makes an ordinary executable. For a bare-metal board it makes one
//! relocatable object of the program's own code, which is linked for each rank when it is run.

mod compiler;
mod foreign;
mod library;
mod program;
mod stdio;

pub use self::compiler::{ARM, CXX, Compiler};
pub use self::library::Library;
pub use self::program::Program;
