fn main() -> std::process::ExitCode {
    assay_guard::main(
        ["mcp-server".into()]
            .into_iter()
            .chain(std::env::args_os().skip(1)),
    )
    .into()
}
