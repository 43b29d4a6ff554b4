fn main() -> std::process::ExitCode {
    assay_guard::main(std::env::args_os().skip(1)).into()
}
