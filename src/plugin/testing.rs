//! Trees and tarballs for this module's tests.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};

use flate2::{Compression, write::GzEncoder};
use serde_json::Value;

use super::Package;
use super::project::UnnamedFile;
use crate::support::diagnostic::Diagnostic;
use crate::support::scratch::Scratch;
pub use crate::support::testing::tree;

pub const MANIFEST: &str = r#"{"name":"demo","version":"1.0.0","type":"module","dsh":{"bundle":{"patch":"./p.yml"}}}"#;
pub const PATCH: &str = "- insert:\n    - id: demo\n      name: demo\n";

/// The files of an uncompressed tar with their text, and its links as `-> target`.
pub fn contents(archive: &UnnamedFile) -> BTreeMap<String, String> {
    let bytes: Vec<u8> = archive.chunks().flat_map(Result::unwrap).collect();
    let mut archive = tar::Archive::new(bytes.as_slice());
    let entries = archive.entries().unwrap().map(Result::unwrap);
    (entries.filter(|entry| !entry.header().entry_type().is_dir()))
        .map(|mut entry| {
            let link = entry.link_name().unwrap();
            let mut bytes = link.map(|target| format!("-> {}", target.display())).unwrap_or_default().into_bytes();
            entry.read_to_end(&mut bytes).unwrap();
            (entry.path().unwrap().display().to_string(), String::from_utf8_lossy(&bytes).into_owned())
        })
        .collect()
}

pub fn tar_of<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (path, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        builder.append_data(&mut header, format!("package/{path}"), text.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn read_bytes(tarball: &[u8]) -> Result<Package, Diagnostic> {
    let folder = Scratch::new().unwrap();
    let file = folder.path().join("plugin.tgz");
    fs::write(&file, tarball).unwrap();
    Package::read_temporary(&file, folder)
}

/// A healthy plugin with an empty index.js, changed by these manifest fields and files.
pub fn plugin(fields: Value, files: &[(&str, &str)]) -> Package {
    let mut manifest: Value = serde_json::from_str(MANIFEST).unwrap();
    manifest.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    let manifest = manifest.to_string();
    let mut all = BTreeMap::from([("package.json", manifest.as_str()), ("p.yml", PATCH), ("index.js", "")]);
    all.extend(files.iter().copied());
    read_bytes(&gzip(&tar_of(all))).unwrap()
}
