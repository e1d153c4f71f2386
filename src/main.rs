//! The `schedtop` command.

fn main() -> std::process::ExitCode {
    schedtop::run()
}
