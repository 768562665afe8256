//! Native libraries look up the `erl_nif` functions in the executable. Nothing else is exported.

fn main() {
    for prefix in ["enif_", "erl_drv_"] {
        println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic-symbol={prefix}*");
    }
    // `Install::c_libraries`. Only the old kind of entry also serves the libraries that a NIF needs.
    println!("cargo::rustc-link-arg-bins=-Wl,--disable-new-dtags,-rpath,$ORIGIN/purlin-libraries");
    println!("cargo::rerun-if-changed=build.rs");
}
