//! Native libraries look up the `erl_nif` and `erl_driver` functions in the executable. Nothing else is exported.

const EXPORTED: &str = "enif_* erl_drv_* driver_* add_driver_entry remove_driver_entry erl_errno_id \
                        get_port_flags set_busy_port set_port_control_flags null_func";

fn main() {
    for pattern in EXPORTED.split(' ') {
        println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic-symbol={pattern}");
    }
    // `Install::c_libraries`. Only the old kind of entry also serves the libraries that a NIF needs.
    println!("cargo::rustc-link-arg-bins=-Wl,--disable-new-dtags,-rpath,$ORIGIN/purlin-libraries");
    println!("cargo::rerun-if-changed=build.rs");
}
