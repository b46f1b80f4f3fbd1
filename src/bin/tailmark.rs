//! The command is a library, so that the fuzzers can call it.

fn main() -> std::process::ExitCode {
    tailmark::execute(std::env::args_os().collect())
}
