use std::{env, ffi::OsStr, path::Path, process::ExitCode};

fn main() -> ExitCode {
    let mut given = env::args_os();
    let own_name = given.next().unwrap_or_default();
    let mut arguments = Vec::new();
    // A release archive has this program under both names, since linking it takes minutes.
    if Path::new(&own_name).file_stem() == Some(OsStr::new("assay-mcp-server")) {
        arguments.push("mcp-server".into());
    }
    arguments.extend(given);
    assay_guard::main(arguments).into()
}
