//! The BIFs of native coverage.

use purlin_runtime::code::{CoverageMode, Instance};
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Error, Result, Term, atom};
use std::sync::Arc;

#[bif(code:coverage_support/0, effect = Pure, needs = Nothing)]
fn is_supported() -> bool {
    true
}

#[bif(code:get_coverage_mode/0, effect = Reads, needs = Nothing)]
fn mode(cx: &Context) -> Atom {
    Atom::builtin(cx.node().coverage_mode().name())
}

#[bif(code:set_coverage_mode/1, effect = Writes, needs = Node)]
fn set_mode(cx: &Context, mode: Atom) -> Result<Atom> {
    let mode = CoverageMode::named(mode.name()).ok_or(Error::Badarg)?;
    Ok(Atom::builtin(cx.node().set_coverage_mode(mode).name()))
}

#[bif(code:get_coverage_mode/1, effect = Reads, needs = Nothing)]
fn mode_of(cx: &Context, module: Atom) -> Result<Atom> {
    let code = cx.subnode().current_version(module).ok_or(Error::Badarg)?;
    Ok(Atom::builtin(code.coverage().mode.name()))
}

fn covered(cx: &Context, module: Atom) -> Result<Arc<Instance>> {
    let code = cx.subnode().current_version(module);
    code.filter(|code| code.coverage().mode != CoverageMode::None).ok_or(Error::Badarg)
}

#[bif(code:reset_coverage/1, effect = Writes, needs = Nothing)]
fn reset(cx: &Context, module: Atom) -> Result<Atom> {
    covered(cx, module)?.coverage().reset();
    Ok(Atom::OK)
}

#[bif(code:get_coverage/2, effect = Reads, needs = Nothing)]
fn coverage(cx: &Context, level: Atom, module: Atom) -> Result<Term<'_>> {
    let code = covered(cx, module)?;
    let (mode, points) = (code.coverage().mode, &code.coverage().points);
    let show =
        |count: u64, counting_mode| if mode == counting_mode { cx.term(count) } else { (count > 0).into() };
    let lines = || points.iter().filter(|point| point.line > 0);
    Ok(match level.name() {
        "function" => {
            let mut counts = vec![0; code.beam().functions.len()];
            points.iter().for_each(|point| counts[point.function as usize] += point.count());
            let all = code.functions().zip(counts);
            let listed = all.filter(|((mfa, _), _)| mfa.function != atom!(module_info) || mfa.arity > 1);
            cx.list(listed.map(|((mfa, _), count)| {
                ((mfa.function, mfa.arity), show(count, CoverageMode::FunctionCounters))
            }))
        }
        "line" if mode.is_by_line() => {
            cx.list(lines().map(|point| (point.line, show(point.count(), CoverageMode::LineCounters))))
        }
        "cover_id_line" if mode == CoverageMode::LineCounters => {
            cx.list(lines().map(|point| (point.index, point.count())))
        }
        _ => return Err(Error::Badarg),
    })
}
