//! The BIFs of `erlang` and `erts_internal`, by subject.

mod arithmetic;
mod atom_text;
mod external;
mod number_text;
mod printing;
mod comparison;
mod lists;
mod tuples;
mod types;
mod c_library;
mod calendar;
mod memory;
mod statistics;
mod system_flag;
mod system_info;
mod time;
mod tracing;
mod unsupported;
