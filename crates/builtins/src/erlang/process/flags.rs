//! `process_flag`, and the settings that it shares with `spawn_opt` and `process_info`.

use super::nodes::monitor_nodes;
use purlin_runtime::process::{Priority, Settings};
use purlin_runtime::{Context, Node, bif};
use purlin_term::{Atom, Error, Heap, Result, Term, atom};

const MAX_SAVED_CALLS: u16 = 10_000;

pub(super) fn priority(level: Term) -> Option<Priority> {
    Priority::ALL.into_iter().find(|&priority| level == priority_name(priority))
}

pub(super) fn priority_name(priority: Priority) -> Atom {
    match priority {
        Priority::Max => atom!(max),
        Priority::High => atom!(high),
        Priority::Normal => atom!(normal),
        Priority::Low => atom!(low),
    }
}

/// A scheduler's number, or zero for any.
pub(super) fn binding(node: &Node, value: Term) -> Option<u16> {
    value.decode().ok().filter(|&id| usize::from(id) <= node.config.schedulers)
}

fn words(value: Term) -> Option<usize> {
    value.as_small()?.try_into().ok()
}

fn set_max_heap_size(settings: &mut Settings, defaults: &Settings, value: Term) -> Option<()> {
    let field = |name: Atom| value.as_map().and_then(|map| map.get(name.into()));
    let flag = |name, default| field(name).map_or(Some(default), Term::as_bool);
    *settings = Settings {
        max_heap_size: words(field(atom!(size)).unwrap_or(value))?,
        max_heap_kills: flag(atom!(kill), defaults.max_heap_kills)?,
        max_heap_logs: flag(atom!(error_logger), defaults.max_heap_logs)?,
        max_heap_counts_binaries: flag(atom!(include_shared_binaries), defaults.max_heap_counts_binaries)?,
        ..*settings
    };
    Some(())
}

/// Fails for an unknown name or a bad value. No least size goes below that of `defaults`.
pub fn set_setting(settings: &mut Settings, defaults: &Settings, name: &str, value: Term) -> Option<()> {
    match name {
        "min_heap_size" => settings.min_heap_size = words(value)?.max(defaults.min_heap_size),
        "min_bin_vheap_size" => settings.min_bin_vheap_size = words(value)?.max(defaults.min_bin_vheap_size),
        "fullsweep_after" => settings.fullsweep_after = words(value)?,
        "max_heap_size" => set_max_heap_size(settings, defaults, value)?,
        "message_queue_data" if value == atom!(on_heap) || value == atom!(off_heap) => {
            settings.off_heap_messages = value == atom!(off_heap);
        }
        "sensitive" => settings.sensitive = value.as_bool()?,
        "async_dist" => settings.async_dist = value.as_bool()?,
        "save_calls" => {
            settings.save_calls = value.decode().ok().filter(|&count| count <= MAX_SAVED_CALLS)?
        }
        _ => return None,
    }
    settings.round_sizes();
    Some(())
}

/// Nothing for an unknown name.
pub fn setting<'p>(heap: &'p Heap, settings: &Settings, name: &str) -> Option<Term<'p>> {
    Some(match name {
        "min_heap_size" => heap.term(settings.min_heap_size),
        "min_bin_vheap_size" => heap.term(settings.min_bin_vheap_size),
        "fullsweep_after" => heap.term(settings.fullsweep_after),
        "max_heap_size" => heap.term(heap.map([
            (atom!(size), heap.term(settings.max_heap_size)),
            (atom!(kill), settings.max_heap_kills.into()),
            (atom!(error_logger), settings.max_heap_logs.into()),
            (atom!(include_shared_binaries), settings.max_heap_counts_binaries.into()),
        ])),
        "message_queue_data" => {
            heap.term(if settings.off_heap_messages { atom!(off_heap) } else { atom!(on_heap) })
        }
        "sensitive" => settings.sensitive.into(),
        "async_dist" => settings.async_dist.into(),
        "save_calls" => heap.term(settings.save_calls),
        _ => return None,
    })
}

#[bif(erlang:process_flag/2, effect = Control, needs = Nothing)]
fn process_flag<'p>(cx: &'p Context, flag: Term<'p>, value: Term<'p>) -> Result<Term<'p>> {
    let process = cx.process();
    if flag == atom!(trap_exit) {
        return Ok(process.set_trap_exit(value.decode()?).into());
    }
    match flag.atom_name() {
        Some("priority") => {
            let former = process.priority();
            process.set_priority(priority(value).ok_or(Error::Badarg)?);
            Ok(priority_name(former).into())
        }
        Some("error_handler") => {
            let former = cx.error_handler();
            cx.set_error_handler(value.decode()?);
            Ok(former.into())
        }
        Some("scheduler") => {
            let former = process.binding();
            process.bind(binding(cx.node(), value).ok_or(Error::Badarg)?);
            cx.end_slice();
            Ok(cx.term(former))
        }
        Some("monitor_nodes") => Ok(cx.term(monitor_nodes(cx, Term::NIL, value.decode()?)?)),
        Some(name) => {
            let mut settings = process.settings();
            let former = setting(cx, &settings, name).ok_or_else(|| cx.badarg(atom!(badopt)))?;
            set_setting(&mut settings, &cx.node().process_defaults(), name, value).ok_or(Error::Badarg)?;
            if name == "max_heap_size" && !settings.is_consistent() {
                return Err(Error::Badarg);
            }
            cx.set_settings(settings);
            if name == "save_calls" {
                cx.node().save_calls(cx.pid(), settings.save_calls.into());
                cx.heed_tracing();
            }
            Ok(former)
        }
        None => match flag.as_array() {
            Some([name, options]) if name == atom!(monitor_nodes) => {
                Ok(cx.term(monitor_nodes(cx, options, value.decode()?)?))
            }
            _ => Err(cx.badarg(atom!(badopt))),
        },
    }
}

#[bif(erts_internal:process_flag/3, effect = Writes, needs = Nothing)]
fn other_process_flag<'p>(cx: &'p Context, pid: Term<'p>, flag: Term<'p>, value: Term<'p>) -> Term<'p> {
    let change = |settings: &mut Settings| {
        let former = settings.save_calls;
        let is_set = flag == atom!(save_calls)
            && set_setting(settings, &Settings::default(), "save_calls", value).is_some();
        if is_set { Term::small(former.into()) } else { atom!(badarg).into() }
    };
    let former = pid.as_pid().and_then(|pid| cx.node().change_settings(pid, change));
    if let (Some(pid), Ok(count), Some(false)) = (pid.as_pid(), value.decode(), former.map(Term::is_atom)) {
        cx.node().save_calls(pid, count);
        cx.heed_tracing();
    }
    former.unwrap_or(atom!(badtype).into())
}
