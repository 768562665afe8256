//! Native libraries look up the `erl_nif` functions in the executable. Nothing else is exported.

fn main() {
    for prefix in ["enif_", "erl_drv_"] {
        println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic-symbol={prefix}*");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
