//! The Zoneweave server with the engines' test game.

fn main() -> std::process::ExitCode {
    zoneweave_server::main::<probe::Probe>()
}
