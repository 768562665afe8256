//! Compiles one Erlang function to machine code.
//!
//! BEAM instructions become SSA (`build`), a backward pass finds what is live (`liveness`), and one
//! forward pass allocates registers (`allocate`) and emits (`x64`). The result is bytes and tables.

mod abi;
mod allocate;
mod build;
mod ir;
mod liveness;
mod print;
mod ranges;
mod x64;

pub use abi::*;
pub use x64::frames::{FrameAt, frame_at};
pub use x64::{disassemble, stubs};

use purlin_beam::Module;

/// Compiles function number `index`. It cannot fail: code that makes no sense raises when it is run.
pub fn compile<'m>(module: &'m Module, index: u32, environment: &mut impl Environment<'m>) -> Compiled {
    let function = build::build(module, index, environment);
    x64::emit(&function, &liveness::Liveness::of(&function), environment)
}

/// The function's IR as text, without its dead code.
pub fn describe<'m>(module: &'m Module, index: u32, environment: &mut impl Environment<'m>) -> String {
    let function = build::build(module, index, environment);
    print::Listing { module, function: &function, liveness: &liveness::Liveness::of(&function) }.to_string()
}
