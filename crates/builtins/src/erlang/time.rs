//! Erlang's clocks and those of the OS. The native unit is the nanosecond.

use purlin_runtime::clock::{OffsetState, Timestamp, timestamp_of};
use purlin_runtime::{Context, bif, clock};
use purlin_term::{Atom, Error, Result, Term, atom, number};

const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// The OS's wall clock, in whole seconds.
pub fn os_seconds() -> i64 {
    clock::os_system_nanos().div_euclid(NANOS_PER_SECOND)
}

/// Its name in `system_info(time_offset)`.
pub fn offset_state_name(state: OffsetState) -> Atom {
    match state {
        OffsetState::Preliminary => atom!(preliminary),
        OffsetState::Final => atom!("final"),
        OffsetState::Volatile => atom!(volatile),
    }
}

/// `nanos`, which is not negative, rounded down to `unit`.
#[inline]
fn in_unit<'p>(cx: &'p Context, nanos: i64, unit: Term<'p>) -> Result<Term<'p>> {
    Ok(cx.term(match unit.atom_name() {
        Some("millisecond" | "milli_seconds") => nanos / 1_000_000,
        Some("microsecond" | "micro_seconds") => nanos / 1000,
        Some("nanosecond" | "nano_seconds" | "native" | "perf_counter") => nanos,
        Some("second" | "seconds") => nanos / NANOS_PER_SECOND,
        _ if unit.as_small().is_some_and(|parts| parts > 0)
            || unit.as_big().is_some_and(|big| !big.negative) =>
        {
            return number::div(
                cx,
                number::multiply(cx, cx.term(nanos), unit)?,
                Term::small(NANOS_PER_SECOND),
            );
        }
        _ => return Err(Error::Badarg),
    }))
}

/// Declares a clock's BIFs with and without a unit.
macro_rules! clocks {
    ($($module:ident:$function:ident = $read:path;)*) => {$(
        const _: () = {
            #[bif($module:$function/0, effect = Reads, needs = Nothing)]
            fn native() -> i64 {
                $read()
            }

            #[bif($module:$function/1, effect = Reads, needs = Nothing)]
            fn converted<'p>(cx: &'p Context, unit: Term<'p>) -> Result<Term<'p>> {
                in_unit(cx, $read(), unit)
            }
        };
    )*};
}

clocks! {
    erlang:monotonic_time = clock::monotonic_nanos;
    erlang:system_time = clock::system_nanos;
    erlang:time_offset = clock::time_offset;
    os:system_time = clock::os_system_nanos;
}

#[bif(os:perf_counter/0, effect = Reads, needs = Nothing)]
fn perf_counter() -> i64 {
    clock::os_monotonic_nanos()
}

#[bif(erts_internal:time_unit/0, effect = Pure, needs = Nothing)]
#[bif(erts_internal:perf_counter_unit/0, effect = Pure, needs = Nothing)]
fn time_unit() -> i64 {
    NANOS_PER_SECOND
}

#[bif(erlang:timestamp/0, effect = Reads, needs = Nothing)]
fn timestamp() -> Timestamp {
    timestamp_of(clock::system_nanos() / 1000)
}

#[bif(os:timestamp/0, effect = Reads, needs = Nothing)]
fn os_timestamp() -> Timestamp {
    timestamp_of(clock::os_system_nanos() / 1000)
}

#[bif(erlang:now/0, effect = Writes, needs = Nothing)]
fn now(cx: &Context) -> Timestamp {
    cx.node().now()
}
