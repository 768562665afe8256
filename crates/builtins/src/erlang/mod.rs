//! The BIFs of `erlang` and `erts_internal`, by subject.

mod arithmetic;
mod atom_text;
pub(crate) mod binaries;
mod c_library;
mod calendar;
mod checksums;
mod comparison;
mod external;
mod lists;
mod memory;
mod number_text;
mod printing;
mod statistics;
mod system_flag;
mod system_info;
mod time;
mod tracing;
mod tuples;
mod types;
mod unsupported;
mod process;
