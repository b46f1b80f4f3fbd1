//! The command is a library, so that the fuzzers can call it.

fn main() -> std::process::ExitCode {
    tailmark_cli::execute(std::env::args_os().collect())
}
