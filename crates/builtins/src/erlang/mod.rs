//! The BIFs of `erlang` and `erts_internal`, by subject.
