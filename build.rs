//! Lists the files in `profiles/`, so that the binary embeds each without a list kept by hand.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=profiles");
    let mut entries = Vec::new();
    for file in fs::read_dir("profiles")? {
        let file = file?.file_name();
        if let Some(name) = file.to_str().and_then(|file| file.strip_suffix(".toml")) {
            let path = format!(r#"concat!(env!("CARGO_MANIFEST_DIR"), "/profiles/{name}.toml")"#);
            entries.push(format!("({name:?}, include_str!({path}))"));
        }
    }
    entries.sort();
    let folder = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    let list = format!("&[{}]", entries.join(", "));
    fs::write(Path::new(&folder).join("profiles.rs"), list)
}
