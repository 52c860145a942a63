//! The JavaScript that runs inside a sandbox, embedded in the binary.

use std::io;

use include_dir::{Dir, File, include_dir};

/// The folders keep their paths, so that imports between them hold.
static FOLDERS: [(&str, Dir<'_>); 2] =
    [("docker", include_dir!("$CARGO_MANIFEST_DIR/docker")), ("npm/lib", include_dir!("$CARGO_MANIFEST_DIR/npm/lib"))];

pub const AGENT_ENTRY: &str = "docker/agent/main.mjs";

pub fn archive() -> io::Result<Vec<u8>> {
    let mut builder = tar::Builder::new(Vec::new());
    for (prefix, folder) in &FOLDERS {
        for file in files_in(folder) {
            let mut header = tar::Header::new_ustar();
            header.set_size(file.contents().len() as u64);
            header.set_mode(0o644);
            builder.append_data(&mut header, format!("{prefix}/{}", file.path().display()), file.contents())?;
        }
    }
    builder.into_inner()
}

fn files_in<'a>(folder: &'a Dir<'a>) -> Vec<&'a File<'a>> {
    folder.files().chain(folder.dirs().flat_map(files_in)).collect()
}
