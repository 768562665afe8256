//! Compiles one Erlang function to machine code.
//!
//! BEAM instructions become SSA (`build`), a backward pass finds what is live (`liveness`), and one
//! forward pass allocates registers (`allocate`) and emits (`x64`). The result is bytes and tables.
//! Optimising is the same pipeline: `build` inlines and folds, and `escape` and `layout` follow it.

mod abi;
mod allocate;
mod build;
mod departure;
mod environment;
mod escape;
mod events;
mod feedback;
mod heap_checks;
mod ir;
mod layout;
mod liveness;
mod print;
mod ranges;
mod x64;

pub use abi::*;
pub use departure::Departure;
pub use environment::*;
pub use events::Event;
pub use feedback::Feedback;
pub use x64::frames::{FrameAt, frame_at};
pub use x64::{disassemble, stubs};

/// Compiles function number `number` of the first unit. Code that makes no sense raises when it is run, so
/// only profiling and optimising can fail, for a function that is too large or too odd.
pub fn compile<'m>(number: u32, mode: Mode, environment: &mut impl Environment<'m>) -> Option<Compiled> {
    let function = build::build(number, mode, environment)?;
    Some(x64::emit(function, mode, environment))
}

/// The function's IR as text, without its dead code.
pub fn describe<'m>(number: u32, mode: Mode, environment: &mut impl Environment<'m>) -> Option<String> {
    let function = build::build(number, mode, environment)?;
    let liveness = liveness::Liveness::of(&function);
    Some(print::Listing { environment, function: &function, liveness: &liveness }.to_string())
}
