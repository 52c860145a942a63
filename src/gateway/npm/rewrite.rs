//! Turns a registry's packument into the one that sandboxes see, a manifest at a time.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Write};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::name::{PackageName, is_version_or_tag};
use super::scanner::{Scanner, malformed};
use crate::gateway::integrity::{Algorithm, Integrity};

/// Stands for the origin of each tarball URL until a request says what that is. JSON cannot hold this byte raw.
const ORIGIN_MARK: u8 = 1;
/// The index is held in memory.
const MAX_INDEX_BYTES: usize = 16 << 20;

/// What the gateway itself needs to know of a packument.
#[derive(Default, Serialize, Deserialize)]
pub struct Index {
    pub etag: Option<String>,
    pub tags: BTreeMap<String, String>,
    pub versions: BTreeMap<String, Release>,
}

#[derive(Serialize, Deserialize)]
pub struct Release {
    pub tarball: Option<Tarball>,
    /// Where the manifest lies in the rewritten packument.
    pub offset: u64,
    pub length: u64,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tarball {
    pub url: String,
    pub integrity: Option<String>,
}

impl Index {
    pub fn release(&self, version_or_tag: &str) -> Option<&Release> {
        self.versions.get(version_or_tag).or_else(|| self.versions.get(self.tags.get(version_or_tag)?))
    }
}

/// Fills in the origin of the tarball URLs in any piece of a rewritten packument.
pub fn with_origin(piece: &[u8], origin: &str) -> Vec<u8> {
    piece.split(|&byte| byte == ORIGIN_MARK).collect::<Vec<_>>().join(origin.as_bytes())
}

/// Fails with `InvalidData` if the input is not a packument.
pub fn rewrite(name: &PackageName, input: impl BufRead, output: impl Write) -> io::Result<Index> {
    let mut output = Output::new(output);
    let mut index = Index::default();
    let mut recognised = false;
    let mut scanner = Scanner(input);
    output.open()?;
    scanner.members(|scanner, key, raw_key| {
        recognised |= matches!(key, "name" | "versions");
        if key == "versions" {
            output.key(raw_key)?;
            index.versions = rewrite_versions(name, scanner, &mut output)?;
            return Ok(());
        }
        let value = scanner.value()?;
        if key == "dist-tags" {
            let tags = serde_json::from_slice::<Map<String, Value>>(&value).unwrap_or_default().into_iter();
            index.tags = tags.filter_map(|(tag, version)| Some((tag, version.as_str()?.to_owned()))).collect();
        }
        if is_ballast(key) { Ok(()) } else { output.member(raw_key, &value) }
    })?;
    if !recognised || scanner.peek()?.is_some() {
        return Err(malformed("it does not describe a package"));
    }
    output.close()?;
    Ok(index)
}

/// Large, and of no use to an install.
fn is_ballast(key: &str) -> bool {
    matches!(key, "readme" | "_attachments")
}

fn rewrite_versions(
    name: &PackageName,
    scanner: &mut Scanner<impl BufRead>,
    output: &mut Output<impl Write>,
) -> io::Result<BTreeMap<String, Release>> {
    let mut versions = BTreeMap::new();
    let mut index_bytes = 0;
    output.open()?;
    scanner.members(|scanner, version, raw_key| {
        if !is_version_or_tag(version) || scanner.peek()? != Some(b'{') {
            return scanner.value().map(drop);
        }
        output.key(raw_key)?;
        let offset = output.written;
        let tarball = rewrite_manifest(&name.tarball_path(version), scanner, output)?;
        index_bytes += 256 + version.len() + tarball.as_ref().map_or(0, |tarball| tarball.url.len());
        versions.insert(version.to_owned(), Release { tarball, offset, length: output.written - offset });
        if index_bytes > MAX_INDEX_BYTES { Err(malformed("it lists too many versions")) } else { Ok(()) }
    })?;
    output.close()?;
    Ok(versions)
}

fn rewrite_manifest(
    tarball_path: &str,
    scanner: &mut Scanner<impl BufRead>,
    output: &mut Output<impl Write>,
) -> io::Result<Option<Tarball>> {
    let mut dist = Dist::default();
    output.open()?;
    scanner.members(|scanner, key, raw_key| {
        if key == "dist" && scanner.peek()? == Some(b'{') {
            output.key(raw_key)?;
            dist = rewrite_dist(tarball_path, scanner, output)?;
            return Ok(());
        }
        let value = scanner.value()?;
        if is_ballast(key) { Ok(()) } else { output.member(raw_key, &value) }
    })?;
    output.close()?;
    let integrity = dist.integrity.or(dist.shasum).map(|integrity| integrity.to_string());
    Ok(dist.url.map(|url| Tarball { url, integrity }))
}

#[derive(Default)]
struct Dist {
    url: Option<String>,
    integrity: Option<Integrity>,
    shasum: Option<Integrity>,
}

fn rewrite_dist(
    tarball_path: &str,
    scanner: &mut Scanner<impl BufRead>,
    output: &mut Output<impl Write>,
) -> io::Result<Dist> {
    let mut dist = Dist::default();
    output.open()?;
    scanner.members(|scanner, key, raw_key| {
        let mut value = scanner.value()?;
        let text = || serde_json::from_slice::<String>(&value).ok();
        match key {
            "integrity" => dist.integrity = text().and_then(|sri| Integrity::from_sri(&sri)),
            "shasum" => dist.shasum = text().and_then(|hex| Integrity::from_hex(Algorithm::Sha1, &hex)),
            "tarball" => {
                dist.url = text();
                value = [&[b'"', ORIGIN_MARK], tarball_path.as_bytes(), b"\""].concat();
            }
            // Another upstream URL, for an endpoint that the gateway does not serve.
            "attestations" => return Ok(()),
            _ => {}
        }
        output.member(raw_key, &value)
    })?;
    output.close()?;
    Ok(dist)
}

/// Writes nested objects, and counts the bytes.
struct Output<W> {
    writer: W,
    written: u64,
    needs_comma: bool,
}

impl<W: Write> Output<W> {
    fn new(writer: W) -> Output<W> {
        Output { writer, written: 0, needs_comma: false }
    }

    fn open(&mut self) -> io::Result<()> {
        self.needs_comma = false;
        self.put(b"{")
    }

    fn close(&mut self) -> io::Result<()> {
        self.needs_comma = true;
        self.put(b"}")
    }

    fn key(&mut self, raw_key: &[u8]) -> io::Result<()> {
        if std::mem::replace(&mut self.needs_comma, true) {
            self.put(b",")?;
        }
        self.put(raw_key)?;
        self.put(b":")
    }

    fn member(&mut self, raw_key: &[u8], raw_value: &[u8]) -> io::Result<()> {
        self.key(raw_key)?;
        self.put(raw_value)
    }

    fn put(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.written += bytes.len() as u64;
        self.writer.write_all(bytes)
    }
}

#[cfg(test)]
mod tests {
    use std::io::BufReader;

    use proptest::prelude::*;

    use super::*;

    /// Reads a few bytes at a time, so that every token straddles a buffer's end somewhere.
    fn rewritten(input: &[u8]) -> io::Result<(String, Index)> {
        let mut output = Vec::new();
        let index = rewrite(&PackageName::parse("@s/p").unwrap(), BufReader::with_capacity(3, input), &mut output)?;
        Ok((String::from_utf8_lossy(&with_origin(&output, "http://box.invalid")).into_owned(), index))
    }

    #[test]
    fn only_tarball_urls_and_ballast_change() {
        let input =
            br#" { "readme": "x", "versions": {"bad\"": {}, "0.1.0": null, "1.0.0": {"description":"\ud83d\\\"}",
            "config":{"dist":{"tarball":"kept"}}, "dist":{"tarball":"https://u:p@a.invalid/f", "n":1e999}}},
            "dist-tags":{"latest":"1.0.0"}} "#;
        let (output, index) = rewritten(input).unwrap();
        let expected = concat!(
            r#"{"versions":{"1.0.0":{"description":"\ud83d\\\"}","config":{"dist":{"tarball":"kept"}},"#,
            r#""dist":{"tarball":"http://box.invalid/@s/p/-/p-1.0.0.tgz","n":1e999}}},"dist-tags":{"latest":"1.0.0"}}"#
        );
        assert_eq!(output, expected);
        assert_eq!(index.release("latest").unwrap().tarball.as_ref().unwrap().url, "https://u:p@a.invalid/f");
    }

    #[test]
    fn anything_but_a_packument_is_invalid_data() {
        let cut = r#"{"name":"p","versions":{"#;
        for input in [
            "",
            "<html>",
            "[]",
            "{}",
            cut,
            r#"{"name":"p",}"#,
            r#"{"name":p}"#,
            r#"{"name":"p"}x"#,
            "{\"name\":\"\x01\"}",
        ] {
            assert_eq!(rewritten(input.as_bytes()).err().unwrap().kind(), io::ErrorKind::InvalidData, "{input}");
        }
    }

    proptest! {
        #![proptest_config(crate::support::seeded())]

        #[test]
        fn what_is_accepted_is_json(manifest in r#"(\{|\}|\[|\]|,|:|\\|"|1| |"dist":|"tarball":"u"){0,12}"#) {
            if let Ok((output, _)) = rewritten(format!(r#"{{"versions":{{"1.0.0":{{{manifest}}}}}}}"#).as_bytes()) {
                prop_assert!(serde_json::from_str::<serde::de::IgnoredAny>(&output).is_ok());
            }
        }
    }
}
