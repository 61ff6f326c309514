fn main() -> std::process::ExitCode {
    zoneweave_server::main::<quest::Quest>()
}
