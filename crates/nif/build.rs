//! Compiles the few functions that stable Rust cannot define.

fn main() {
    println!("cargo::rerun-if-changed=src/variadic.c");
    // Only libraries call them, so the linker would otherwise leave them out.
    cc::Build::new().file("src/variadic.c").link_lib_modifier("+whole-archive").compile("variadic");
}
