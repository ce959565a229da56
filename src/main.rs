//! The `mirrorplan` program.

fn main() -> std::process::ExitCode {
    mirrorplan::main()
}
