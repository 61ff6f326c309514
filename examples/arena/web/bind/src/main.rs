//! Does what `wasm-bindgen --target web` does, in the version that this workspace has locked.

use std::error::Error;

use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, wasm, out_dir] = &Vec::from_iter(std::env::args_os())[..] else {
        return Err("usage: bind WASM DIR".into());
    };
    Ok(Bindgen::new()
        .input_path(wasm)
        .web(true)?
        .omit_default_module_path(false)
        .generate(out_dir)?)
}
