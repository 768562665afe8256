//! The BIFs of `erl_ddll`.

use super::registry::{self, Awaited, FIRST_OPEN_ERROR, Failure, Fate, LOADED, Loaded, OPEN_ERRORS, Source};
use crate::NODE;
use purlin_io::linked::BUILT_IN;
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Error, Pid, Reference, Result, Term, atom, iodata};

/// How long a wait an option is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pending {
    /// Only one for ports to close.
    Driver,
    /// Also one for other processes to unload.
    Any,
}

/// The status in `{ok, Status}`, and the monitor if one is set.
type Outcome = std::result::Result<(Atom, Option<Reference>), Failure>;

fn refuse<T>(reason: Atom) -> std::result::Result<T, Failure> {
    Err(Failure::Named(reason))
}

fn pending(value: Term) -> Result<Pending> {
    match value.atom_name() {
        Some("pending_driver") => Ok(Pending::Driver),
        Some("pending") => Ok(Pending::Any),
        _ => Err(Error::Badarg),
    }
}

fn name_of(name: Term) -> Result<Vec<u8>> {
    match name.atom_name() {
        Some("") => Err(Error::Badarg),
        Some(name) => Ok(name.into()),
        None => Ok(iodata::to_bytes(name)?.into_owned()),
    }
}

/// Whether the driver is one that `erl_ddll` has no say over.
fn is_linked_in(name: &[u8]) -> bool {
    BUILT_IN.iter().any(|built_in| built_in.as_bytes() == name)
        || registry::added().iter().any(|code| code.name == name)
}

fn named<'a>(all: &'a mut [Loaded], name: &[u8]) -> Option<&'a mut Loaded> {
    all.iter_mut().find(|driver| driver.code.name == name)
}

/// Carries out what a request has made due, and gives its result.
fn conclude<'p>(cx: &'p Context, name: &[u8], outcome: Outcome, kills_ports: bool) -> Term<'p> {
    let (status, monitor) = match outcome {
        Ok(success) => success,
        Err(failure) => return cx.term((Atom::ERROR, failure)),
    };
    registry::follow(cx.pid());
    if kills_ports {
        let code = named(&mut LOADED.lock(), name).map(|driver| driver.code.clone());
        code.inspect(|code| code.kill_ports());
        cx.heed_signals();
    }
    cx.blocking(registry::settle);
    monitor.map_or_else(|| cx.term((Atom::OK, status)), |monitor| cx.term((Atom::OK, status, monitor)))
}

fn load(pid: Pid, name: &[u8], source: Source) -> Outcome {
    let mut all = LOADED.lock();
    let Some(driver) = named(&mut all, name) else {
        let mut driver = Loaded::open(name, source)?;
        driver.users.push(pid);
        all.push(driver);
        return Ok((atom!(loaded), None));
    };
    if driver.fate == Fate::Permanent {
        return refuse(atom!(permanent));
    } else if driver.source != source {
        return refuse(atom!(inconsistent));
    }
    driver.users.push(pid);
    if driver.fate == Fate::Reloads {
        return Ok((atom!(pending_driver), Some(driver.monitor(pid, Awaited::Load))));
    }
    if std::mem::replace(&mut driver.fate, Fate::Stays) == Fate::Unloads {
        driver.tell(&[Awaited::Unload], atom!("UP"), atom!(unload_cancelled));
    }
    Ok((atom!(already_loaded), None))
}

fn reload(pid: Pid, name: &[u8], source: Source, when: Pending, monitors: bool) -> Outcome {
    let mut all = LOADED.lock();
    let Some(driver) = named(&mut all, name) else { return refuse(atom!(not_loaded)) };
    match driver.fate {
        Fate::Permanent => refuse(atom!(permanent)),
        Fate::Reloads => refuse(atom!(pending_reload)),
        Fate::Unloads => refuse(atom!(not_loaded_by_this_process)),
        _ if when == Pending::Driver && driver.users != [pid] => refuse(atom!(pending_process)),
        _ if driver.source.kills_ports != source.kills_ports => refuse(atom!(inconsistent)),
        _ if !driver.users.contains(&pid) => refuse(atom!(not_loaded_by_this_process)),
        Fate::Stays => {
            (driver.fate, driver.source) = (Fate::Reloads, source);
            let status = if when == Pending::Driver { atom!(pending_driver) } else { atom!(pending_process) };
            Ok((status, monitors.then(|| driver.monitor(pid, Awaited::Load))))
        }
    }
}

#[bif(erl_ddll:try_load/3, effect = Control, needs = Os)]
fn try_load<'p>(
    cx: &'p Context,
    path: Term<'p>,
    name: Term<'p>,
    options: Vec<(Atom, Term<'p>)>,
) -> Result<Term<'p>> {
    let (mut kills_ports, mut monitor, mut reloads) = (false, None, None);
    for (option, value) in options {
        match option.name() {
            "monitor" => monitor = Some(pending(value)?),
            "reload" => reloads = Some(pending(value)?),
            "driver_options" => {
                for option in value.decode::<Vec<Atom>>()? {
                    kills_ports = (option == atom!(kill_ports)).then_some(true).ok_or(Error::Badarg)?;
                }
            }
            _ => return Err(Error::Badarg),
        }
    }
    let (name, mut directory) = (name_of(name)?, purlin_io::native_bytes(cx, path).ok_or(Error::Badarg)?);
    while directory.pop_if(|last| *last == b'/').is_some() {}
    let (source, pid) = (Source { path: [&directory[..], b"/", &name].concat(), kills_ports }, cx.pid());
    if !std::ptr::eq(*NODE.get_or_init(|| cx.node()), cx.node()) {
        return Ok(cx.term((Atom::ERROR, atom!(no_ddll_available))));
    }
    let outcome = cx.blocking(|| match reloads {
        _ if is_linked_in(&name) => refuse(atom!(linked_in_driver)),
        Some(when) => reload(pid, &name, source, when, monitor.is_some()),
        None => load(pid, &name, source),
    });
    Ok(conclude(cx, &name, outcome, kills_ports && reloads.is_some()))
}

/// Sets `kills_ports` to whether the ports are to be killed now.
fn unload(pid: Pid, name: &[u8], monitor: Option<Pending>, kills_ports: &mut bool) -> Outcome {
    let mut all = LOADED.lock();
    let Some(driver) = named(&mut all, name) else {
        return refuse(if is_linked_in(name) { atom!(linked_in_driver) } else { atom!(not_loaded) });
    };
    match driver.users.iter().position(|&user| user == pid) {
        _ if driver.fate == Fate::Permanent => return refuse(atom!(permanent)),
        Some(at) => _ = driver.users.remove(at),
        None if driver.users.is_empty() => {}
        None => return refuse(atom!(not_loaded_by_this_process)),
    }
    let is_last = driver.users.is_empty();
    *kills_ports = is_last && (*kills_ports || driver.source.kills_ports);
    if is_last {
        driver.abandon();
    }
    let monitor = monitor.filter(|&when| is_last || when == Pending::Any);
    let status = if is_last { atom!(pending_driver) } else { atom!(pending_process) };
    Ok((status, monitor.map(|_| driver.monitor(pid, Awaited::Unload))))
}

#[bif(erl_ddll:try_unload/2, effect = Control, needs = Os)]
fn try_unload<'p>(cx: &'p Context, name: Term<'p>, options: Vec<Term<'p>>) -> Result<Term<'p>> {
    let (mut kills_ports, mut monitor) = (false, None);
    for option in options {
        match option.decode::<(Atom, Term)>() {
            Ok((option, when)) if option == atom!(monitor) => monitor = Some(pending(when)?),
            _ if option == atom!(kill_ports) => kills_ports = true,
            _ => return Err(Error::Badarg),
        }
    }
    let name = name_of(name)?;
    let outcome = unload(cx.pid(), &name, monitor, &mut kills_ports);
    Ok(conclude(cx, &name, outcome, kills_ports))
}

#[bif(erl_ddll:monitor/2, effect = Writes, needs = Os)]
fn monitor<'p>(cx: &'p Context, kind: Atom, item: (Term<'p>, Atom)) -> Result<Reference> {
    let awaited = match (kind.name(), item.1.name()) {
        ("driver", "loaded") => Awaited::Load,
        ("driver", "unloaded") => Awaited::Unload,
        ("driver", "unloaded_only") => Awaited::UnloadOnly,
        _ => return Err(Error::Badarg),
    };
    let (name, mut all) = (name_of(item.0)?, LOADED.lock());
    let (direction, event) = match named(&mut all, &name).map(|driver| (driver.fate, awaited, driver)) {
        None if !is_linked_in(&name) => (atom!("DOWN"), atom!(unloaded)),
        None | Some((Fate::Permanent, ..)) => (atom!("UP"), atom!(permanent)),
        Some((Fate::Stays, Awaited::Load, _)) => (atom!("UP"), atom!(loaded)),
        Some((Fate::Unloads, Awaited::Load, _)) => (atom!("DOWN"), atom!(load_cancelled)),
        Some((.., driver)) => {
            let reference = driver.monitor(cx.pid(), awaited);
            drop(all);
            registry::follow(cx.pid());
            return Ok(reference);
        }
    };
    let reference = Reference::unique();
    cx.node().send(cx.pid(), cx.term((direction, reference, kind, item.0, event)));
    Ok(reference)
}

#[bif(erl_ddll:demonitor/1, effect = Writes, needs = Os)]
fn demonitor(cx: &Context, reference: Reference) -> bool {
    for driver in LOADED.lock().iter_mut() {
        driver.waiters.retain(|waiter| (waiter.pid, waiter.reference) != (cx.pid(), reference));
    }
    true
}

#[bif(erl_ddll:loaded_drivers/0, effect = Reads, needs = Os)]
fn loaded_drivers(cx: &Context) -> (Atom, Term<'_>) {
    let (loaded, added) = (LOADED.lock(), registry::added());
    let others = loaded.iter().map(|driver| &driver.code).chain(&added).map(|code| &code.name[..]);
    let names = BUILT_IN.iter().map(|name| name.as_bytes()).chain(others);
    (Atom::OK, cx.list(names.map(|name| cx.byte_list(name, Term::NIL))))
}

/// Each process once, with the number of times that it comes.
fn tally(cx: &Context, pids: impl Iterator<Item = Pid>) -> Term<'_> {
    let mut pids: Vec<_> = pids.collect();
    pids.sort_unstable_by_key(|pid| pid.0);
    cx.list(pids.chunk_by(|left, right| left == right).map(|same| (same[0], same.len())))
}

#[bif(erl_ddll:info/2, effect = Reads, needs = Os)]
fn info<'p>(cx: &'p Context, name: Term<'p>, item: Atom) -> Result<Term<'p>> {
    let (name, mut all) = (name_of(name)?, LOADED.lock());
    let driver = named(&mut all, &name);
    let is_permanent = driver.as_ref().is_some_and(|driver| driver.fate == Fate::Permanent);
    let is_state = matches!(item.name(), "processes" | "port_count" | "awaiting_load" | "awaiting_unload");
    Ok(match (item.name(), driver) {
        (_, None) if !is_linked_in(&name) => return Err(Error::Badarg),
        ("linked_in_driver", driver) => driver.is_none().into(),
        ("permanent", _) => is_permanent.into(),
        ("driver_options", Some(driver)) => cx.list(driver.source.kills_ports.then(|| atom!(kill_ports))),
        (item, None) if is_state || item == "driver_options" => atom!(linked_in_driver).into(),
        _ if is_state && is_permanent => atom!(permanent).into(),
        ("port_count", Some(driver)) => cx.term(driver.code.ports.lock().len()),
        ("processes", Some(driver)) => tally(cx, driver.users.iter().copied()),
        (item, Some(driver)) if is_state => {
            let is_load = item == "awaiting_load";
            let waiters = driver.waiters.iter().filter(|waiter| (waiter.awaited == Awaited::Load) == is_load);
            tally(cx, waiters.map(|waiter| waiter.pid))
        }
        _ => return Err(Error::Badarg),
    })
}

#[bif(erl_ddll:format_error_int/1, effect = Reads, needs = Nothing)]
fn format_error<'p>(cx: &'p Context, reason: Term<'p>) -> Result<Term<'p>> {
    if let Some((_, code)) = reason.decode::<(Atom, i32)>().ok().filter(|error| error.0 == atom!(open_error))
    {
        let causes = OPEN_ERRORS.lock();
        let cause = usize::try_from(FIRST_OPEN_ERROR - i64::from(code)).ok().and_then(|at| causes.get(at));
        return Ok(cx.string(cause.map_or("Unspecified error", String::as_str)));
    }
    Ok(cx.string(match reason.atom_name().ok_or(Error::Badarg)? {
        "inconsistent" => "The driver is already loaded from another path or with other options",
        "linked_in_driver" => "The driver is built in, and cannot be loaded or unloaded",
        "permanent" => "The driver is permanent, and cannot be loaded or unloaded",
        "not_loaded" => "The driver is not loaded",
        "not_loaded_by_this_process" => "This process has not loaded the driver",
        "already_loaded" => "The driver is already loaded",
        "pending_reload" => "The driver is already waiting to be reloaded",
        "pending_process" => "Other processes have loaded the driver, so it cannot be reloaded now",
        "no_driver_init" => "The library has no driver_init function",
        "driver_init_failed" => "The driver's init function failed",
        "bad_driver_name" => "The driver has another name than its file",
        "driver_incorrect_version" => "The driver was compiled with an unsupported version of erl_driver.h",
        "no_ddll_available" => "Another node in this OS process has loaded native libraries",
        _ => return Err(Error::Badarg),
    }))
}
