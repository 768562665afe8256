//! The BIFs of BEAM's internals, which Purlin lacks.

use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Result, Term, atom};

/// Declares BIFs that raise `{not_implemented, {Module, Function, Arity}}`.
macro_rules! not_implemented {
    ($($module:ident: $($function:ident/$arity:tt)*;)*) => {
        $($(not_implemented!(@arity $module $function $arity);)*)*
    };
    (@arity $module:ident $function:ident 0) => { not_implemented!(@one $module $function 0); };
    (@arity $module:ident $function:ident 1) => { not_implemented!(@one $module $function 1 _a); };
    (@arity $module:ident $function:ident 2) => { not_implemented!(@one $module $function 2 _a _b); };
    (@arity $module:ident $function:ident 3) => { not_implemented!(@one $module $function 3 _a _b _c); };
    (@arity $module:ident $function:ident 4) => { not_implemented!(@one $module $function 4 _a _b _c _d); };
    (@arity $module:ident $function:ident 5) => { not_implemented!(@one $module $function 5 _a _b _c _d _e); };
    (@one $module:ident $function:ident $arity:tt $($argument:ident)*) => {
        const _: () = {
            #[bif($module:$function/$arity, effect = Reads, needs = Nothing)]
            fn raise(cx: &Context $(, $argument: Term)*) -> Result<Atom> {
                Err(cx.not_implemented((atom!($module), atom!($function), $arity)))
            }
        };
    };
}

not_implemented! {
    erts_debug: breakpoint/2 disassemble/1;
    erts_debug: instructions/0;
    erts_debug: lcnt_clear/0 lcnt_collect/0 lcnt_control/1 lcnt_control/2;
    erts_internal: gather_alloc_histograms/1 gather_carrier_info/1;
    erts_internal: check_dirty_process_code/2 dirty_process_handle_signals/1 is_process_executing_dirty/1;
    erts_trace_cleaner: send_trace_clean_signal/1;
}

/// There is no interpreter.
#[bif(erts_debug:interpreter_size/0, effect = Pure, needs = Nothing)]
fn none() -> u8 {
    0
}
