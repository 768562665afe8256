//! The BIFs of `erlang` and `erts_internal`, by subject.

mod arithmetic;
mod atom_text;
pub(crate) mod binaries;
pub(crate) mod c_library;
mod calendar;
mod checksums;
mod comparison;
mod debugger;
mod dictionary;
mod exceptions;
mod external;
mod funs;
mod lists;
mod memory;
mod modules;
mod multi_scheduling;
mod number_text;
mod printing;
pub(crate) mod process;
mod statistics;
mod system_flag;
pub(crate) mod system_info;
pub(crate) mod time;
pub(crate) mod tracing;
mod tuples;
mod types;
mod unsupported;
