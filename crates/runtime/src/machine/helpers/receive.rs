//! Helpers that send and receive.

use super::errors;
use crate::bif::Outcome;
use crate::trace::Watch;
use crate::{Context, TimeoutState};
use purlin_term::{Term, atom};

pub extern "C" fn send<'p>(cx: &'p Context, destination: Term<'p>, message: Term<'p>) -> Outcome {
    match cx.send(destination, message) {
        Ok(()) => message.into(),
        Err(error) => errors::fail_as(cx, "send", error, &[destination, message]),
    }
}

pub extern "C" fn peek(cx: &Context) -> Outcome {
    cx.peek_message().into()
}

pub extern "C" fn remove(cx: &Context) {
    if cx.process().is_watched(Watch::TOKENS) {
        return cx.take_traced();
    }
    cx.end_receive(true);
}

pub extern "C" fn end(cx: &Context) {
    if cx.process().is_watched(Watch::ARRIVALS) {
        cx.trace_timeout();
    }
    cx.end_receive(false);
}

pub extern "C" fn check_timeout(cx: &Context, timeout: Term) -> Outcome {
    if cx.timeout_state() == TimeoutState::None && timeout != atom!(infinity) {
        let Ok(millis) = timeout.decode::<u32>() else {
            cx.end_receive(false);
            return errors::error(cx, atom!(timeout_value).into());
        };
        cx.start_timeout(millis.into());
    }
    Term::bool(cx.timeout_state() == TimeoutState::Expired).into()
}

pub extern "C" fn reserve_marker(cx: &Context) -> Outcome {
    cx.reserve_marker().into()
}

pub extern "C" fn bind_marker(cx: &Context, marker: Term, reference: Term) {
    cx.bind_marker(marker, reference);
}

pub extern "C" fn use_marker(cx: &Context, reference: Term) {
    cx.use_marker(reference);
}

pub extern "C" fn clear_marker(cx: &Context, reference: Term) {
    cx.clear_marker(reference);
}
