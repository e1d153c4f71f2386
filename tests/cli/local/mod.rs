//! Real commands, under `schedtop serve` and `schedtop local`.

mod api;
mod commands;
mod consoles;
mod crashes;
mod output;
mod processes;
mod secrets;

/// A script that notes its pid in `$HOME/NAME`, and runs until the test's home folder goes.
fn lingering(name: &str) -> String {
    format!("echo $$ >> $HOME/{name}; while [ -d $HOME ] && [ ! -e $HOME/release ]; do sleep 0.1; done")
}
