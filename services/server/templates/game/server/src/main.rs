//! The server, with every Zoneweave command.

fn main() -> std::process::ExitCode {
    zoneweave_server::main::<rules::MyGame>()
}
