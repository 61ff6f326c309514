//! Generates the Rust types, with no `protoc` on the machine.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=zoneweave");
    let descriptors = protox::compile(["zoneweave/v1/node.proto"], ["."])?;
    let mut admin = protox::Compiler::new(["."])?;
    admin.include_source_info(true).open_file("zoneweave/v1/admin.proto")?;
    let out = std::path::PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(out.join("admin.bin"), admin.encode_file_descriptor_set())?;
    let grpc = std::env::var_os("CARGO_FEATURE_GRPC").is_some();
    let builder = tonic_prost_build::configure().build_client(grpc).build_server(grpc);
    let builder = builder.boxed(".zoneweave.v1.Up.partition").boxed(".zoneweave.v1.Up.login_check");
    Ok(builder.bytes(".").compile_fds(descriptors)?)
}
