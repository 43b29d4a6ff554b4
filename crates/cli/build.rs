//! Has the `assay` command linked at a fixed address on Linux.
//!
//! It starts anew for every event of a coding agent, and moving its 30,000 pointers to a random
//! address would take a fifth of an event's time. The heap, the stack and libraries still move.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is = |name: &str, value: &str| env::var(name).is_ok_and(|given| given == value);
    let is_static =
        env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static"));
    if is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") && !is_static {
        println!("cargo::rustc-link-arg-bin=assay=-no-pie");
    }
}
