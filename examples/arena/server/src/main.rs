//! The Zoneweave server with the reference game.

fn main() -> std::process::ExitCode {
    zoneweave_server::main::<zoneweave_arena::Arena>()
}
