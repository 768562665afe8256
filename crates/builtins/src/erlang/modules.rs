//! Loading, inspecting and purging modules.

use parking_lot::Mutex;
use purlin_runtime::code::{Instance, Mfa, Purge, Refusal};
use purlin_runtime::{Context, bif};
use purlin_term::external::{self, DecodeOptions};
use purlin_term::{Atom, Error, Handle, Resource, Result, Term, atom};
use std::borrow::Cow;
use std::sync::Arc;

/// Larger files are checked off the scheduler.
const LONG_FILE_BYTES: usize = 256 * 1024;
const INFO_ITEMS: [&str; 5] = ["module", "exports", "attributes", "compile", "md5"];

/// A module that is ready to be loaded once.
struct Prepared(Mutex<Option<Arc<Instance>>>);

impl Resource for Prepared {}

#[bif(erts_internal:prepare_loading/2, effect = Control, needs = Nothing)]
fn prepare_loading<'p>(cx: &'p Context, module: Atom, file: Cow<[u8]>) -> Term<'p> {
    // On BEAM the processes that are ready run before the new code takes over.
    cx.charge(file.len() / 64);
    cx.end_slice();
    let prepare = || {
        let instance =
            Instance::prepare(cx.node(), cx.subnode(), module, &file).map_err(|cause| cause.to_string())?;
        let beam = instance.beam();
        let is_intact =
            chunk_term(cx, &beam.attributes).is_ok() && chunk_term(cx, &beam.compile_info).is_ok();
        is_intact
            .then_some(instance)
            .ok_or_else(|| "the attributes or compilation details are no term".to_owned())
    };
    match if file.len() > LONG_FILE_BYTES { cx.long_work(prepare) } else { prepare() } {
        Ok(instance) => {
            if cx.node().config.compiles_eagerly {
                instance.compile_all(cx);
            }
            cx.term(Handle::new(Prepared(Mutex::new(Some(instance)))))
        }
        Err(cause) => {
            let arguments = cx.list([module.into(), cx.string(&cause)]);
            cx.node().log_error("Error loading module ~tp:~n  ~ts~n", arguments);
            cx.term((Atom::ERROR, atom!(badfile)))
        }
    }
}

fn chunk_term<'p>(cx: &'p Context, bytes: &[u8]) -> Result<Term<'p>> {
    match bytes {
        [] => Ok(Term::NIL),
        _ => Ok(external::decode(cx, cx.node(), bytes, DecodeOptions::default())?.0),
    }
}

fn instance_of(prepared: &Prepared) -> Result<Arc<Instance>> {
    prepared.0.lock().clone().ok_or(Error::Badarg)
}

#[bif(erlang:has_prepared_code_on_load/1, effect = Reads, needs = Nothing)]
fn has_prepared_code_on_load(prepared: Handle<Prepared>) -> Result<bool> {
    Ok(instance_of(&prepared)?.beam().on_load.is_some())
}

#[bif(erlang:finish_loading/1, effect = Writes, needs = Nothing)]
fn finish_loading(cx: &Context, prepared: Vec<Handle<Prepared>>) -> Result<Term<'_>> {
    let instances: Vec<_> = prepared.iter().map(|prepared| instance_of(prepared)).collect::<Result<_>>()?;
    if instances.len() > 1 && instances.iter().any(|instance| instance.beam().on_load.is_some()) {
        return Err(Error::SystemLimit);
    }
    let result = match cx.subnode().finish_loading(cx.node(), &instances) {
        Ok(()) => Term::OK,
        Err(Refusal::OnLoad(module)) => cx.term((atom!(on_load), vec![module])),
        Err(Refusal::NotPurged(modules)) => return Ok(cx.term((atom!(not_purged), modules))),
        Err(Refusal::Duplicated(modules)) => return Ok(cx.term((atom!(duplicated), modules))),
    };
    prepared.iter().for_each(|prepared| *prepared.0.lock() = None);
    // On BEAM a change of code always lets other processes run.
    cx.end_slice();
    Ok(result)
}

#[bif(erlang:call_on_load_function/1, effect = Control, needs = Nothing)]
fn call_on_load_function(cx: &Context, module: Atom) -> Result<Term<'_>> {
    let callee = cx.subnode().trial_version(module).ok_or(Error::Badarg)?.on_load(cx.node())?;
    Err(cx.apply_fun(cx.fun(callee, &[]), Term::NIL))
}

/// A version that is not kept stays until `erts_code_purger` purges it.
#[bif(erlang:finish_after_on_load/2, effect = Writes, needs = Nothing)]
fn finish_after_on_load(cx: &Context, module: Atom, keep: bool) -> Result<bool> {
    let subnode = cx.subnode();
    let exists =
        if keep { subnode.accept_trial(cx.node(), module) } else { subnode.trial_version(module).is_some() };
    exists.then_some(true).ok_or(Error::Badarg)
}

#[bif(erlang:delete_module/1, effect = Writes, needs = Nothing)]
fn delete_module(cx: &Context, module: Atom) -> Result<Atom> {
    let Some(deleted) = cx.subnode().delete_module(cx.node(), module) else {
        cx.node().log_error("Module ~tp must be purged before deleting~n", cx.list([module]));
        return Err(Error::Badarg);
    };
    Ok(if deleted { Atom::TRUE } else { Atom::UNDEFINED })
}

/// Completing a purge frees code unchecked, so only the process that has checked may ask.
#[bif(erts_internal:purge_module/2, effect = Writes, needs = Node)]
fn purge_module(cx: &Context, module: Atom, step: Atom) -> Result<bool> {
    let (node, subnode) = (cx.node(), cx.subnode());
    if !cx.process().is_system() {
        return Err(cx.error(atom!(notsup)));
    }
    match step.name() {
        "prepare" => Ok(subnode.begin_purge(node, module, Purge::Old)),
        "prepare_on_load" => Ok(subnode.begin_purge(node, module, Purge::Trial)),
        step @ ("complete" | "abort") => {
            subnode.end_purge(node, module, step == "complete");
            Ok(step == "complete")
        }
        _ => Err(Error::Badarg),
    }
}

#[bif(erts_literal_area_collector:release_area_switch/0, effect = Control, needs = Node)]
fn release_area_switch(cx: &Context) -> Result<bool> {
    if cx.process().is_system() { cx.switch_literal_area() } else { Err(cx.error(atom!(notsup))) }
}

#[bif(erlang:check_old_code/1, effect = Reads, needs = Nothing)]
fn check_old_code(cx: &Context, module: Atom) -> bool {
    cx.subnode().has_old_code(module)
}

#[bif(erlang:module_loaded/1, effect = Reads, needs = Nothing)]
fn module_loaded(cx: &Context, module: Atom) -> bool {
    cx.subnode().is_loaded(module)
}

#[bif(erlang:loaded/0, effect = Reads, needs = Nothing)]
fn loaded(cx: &Context) -> Vec<Atom> {
    cx.subnode().modules(false)
}

#[bif(erlang:pre_loaded/0, effect = Reads, needs = Nothing)]
fn pre_loaded(cx: &Context) -> Vec<Atom> {
    cx.subnode().modules(true)
}

#[bif(erlang:get_module_info/1, effect = Reads, needs = Nothing)]
fn module_info(cx: &Context, module: Atom) -> Result<Term<'_>> {
    let items = INFO_ITEMS.map(Atom::builtin).map(|item| Ok((item, module_info_item(cx, module, item)?)));
    Ok(cx.list(items.into_iter().collect::<Result<Vec<_>>>()?))
}

#[bif(erlang:get_module_info/2, effect = Reads, needs = Nothing)]
fn module_info_item(cx: &Context, module: Atom, item: Atom) -> Result<Term<'_>> {
    let instance = cx.subnode().current_version(module).ok_or(Error::Badarg)?;
    let beam = instance.beam();
    let all = || 0..beam.functions.len() as u32;
    let named = |numbers: &mut dyn Iterator<Item = u32>| {
        cx.list(
            numbers
                .map(|number| instance.function(number))
                .map(|Mfa { function, arity, .. }| (function, arity)),
        )
    };
    match item.name() {
        "module" => Ok(module.into()),
        "md5" => Ok(cx.binary(&beam.md5)),
        "exports" => Ok(named(&mut beam.exports.iter().rev().copied())),
        "functions" => Ok(named(&mut all())),
        "nifs" => Ok(named(&mut all().filter(|&number| {
            instance.is_replaced(number)
                || beam.functions[number as usize].is_nif && cx.node().is_builtin(instance.function(number))
        }))),
        "attributes" => chunk_term(cx, &beam.attributes),
        "compile" => chunk_term(cx, &beam.compile_info),
        "native" => Ok(Term::FALSE),
        "native_addresses" => Ok(Term::NIL),
        _ => Err(Error::Badarg),
    }
}

#[bif(erts_internal:beamfile_chunk/2, effect = Pure, needs = Nothing)]
fn beamfile_chunk<'p>(cx: &'p Context, file: Cow<[u8]>, id: Vec<u8>) -> Result<Term<'p>> {
    let id = id.try_into().map_err(|_| Error::Badarg)?;
    Ok(purlin_beam::chunk(&file, id).map_or(Term::UNDEFINED, |chunk| cx.binary(chunk)))
}

#[bif(erts_internal:beamfile_module_md5/1, effect = Pure, needs = Nothing)]
fn beamfile_module_md5<'p>(cx: &'p Context, file: Cow<[u8]>) -> Term<'p> {
    purlin_beam::md5(&file, cx.node().config.release).map_or(Term::UNDEFINED, |md5| cx.binary(&md5))
}
