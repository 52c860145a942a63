//! Content hashes, as registries publish them.

use std::fmt;
use std::io::{self, Read};

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::Digest;

/// Weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Algorithm {
    Sha1,
    Sha256,
    Sha384,
    Sha512,
}

impl Algorithm {
    const ALL: [Algorithm; 4] = [Algorithm::Sha1, Algorithm::Sha256, Algorithm::Sha384, Algorithm::Sha512];

    pub fn name(self) -> &'static str {
        match self {
            Algorithm::Sha1 => "sha1",
            Algorithm::Sha256 => "sha256",
            Algorithm::Sha384 => "sha384",
            Algorithm::Sha512 => "sha512",
        }
    }

    fn digest_bytes(self) -> usize {
        match self {
            Algorithm::Sha1 => 20,
            Algorithm::Sha256 => 32,
            Algorithm::Sha384 => 48,
            Algorithm::Sha512 => 64,
        }
    }

    pub fn digest(self, content: impl Read) -> io::Result<Vec<u8>> {
        match self {
            Algorithm::Sha1 => digest::<sha1::Sha1>(content),
            Algorithm::Sha256 => digest::<sha2::Sha256>(content),
            Algorithm::Sha384 => digest::<sha2::Sha384>(content),
            Algorithm::Sha512 => digest::<sha2::Sha512>(content),
        }
    }
}

fn digest<Hasher: Digest>(mut content: impl Read) -> io::Result<Vec<u8>> {
    let mut hasher = Hasher::new();
    let mut buffer = vec![0; 64 * 1024];
    loop {
        let count = content.read(&mut buffer)?;
        match buffer.get(..count) {
            Some([]) | None => return Ok(hasher.finalize().to_vec()),
            Some(chunk) => hasher.update(chunk),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Integrity {
    pub algorithm: Algorithm,
    pub digest: Vec<u8>,
}

impl Integrity {
    /// The strongest hash in a Subresource Integrity string.
    pub fn from_sri(text: &str) -> Option<Integrity> {
        let parse = |hash: &str| {
            let (name, encoded) = hash.split('?').next()?.split_once('-')?;
            let algorithm = Algorithm::ALL.into_iter().find(|algorithm| algorithm.name() == name)?;
            Integrity::checked(algorithm, BASE64_STANDARD.decode(encoded).ok()?)
        };
        text.split_whitespace().filter_map(parse).max_by_key(|integrity| integrity.algorithm)
    }

    pub fn from_hex(algorithm: Algorithm, text: &str) -> Option<Integrity> {
        Integrity::checked(algorithm, hex::decode(text).ok()?)
    }

    fn checked(algorithm: Algorithm, digest: Vec<u8>) -> Option<Integrity> {
        (digest.len() == algorithm.digest_bytes()).then_some(Integrity { algorithm, digest })
    }

    pub fn matches(&self, content: impl Read) -> io::Result<bool> {
        Ok(self.algorithm.digest(content)? == self.digest)
    }
}

impl fmt::Display for Integrity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}", self.algorithm.name(), BASE64_STANDARD.encode(&self.digest))
    }
}
