//! A made-up secret that the plugin can read, so that a leak of its environment can be seen.

use std::fmt;

use super::encoding::{Encoding, spellings};

/// One run's decoy secret.
#[derive(Clone)]
pub struct Canary {
    value: String,
    needles: Vec<(Encoding, String)>,
}

impl Canary {
    pub fn generate() -> Self {
        // It guards nothing, so it only has to differ between runs: a weaker seed will do if the system has none.
        let mut rng = getrandom::u64().map_or_else(|_| fastrand::Rng::new(), fastrand::Rng::with_seed);
        let mut word = |length| (0..length).map(|_| rng.alphanumeric()).collect::<String>();
        // The punctuation makes its URL encoding differ from the plain text.
        let value = format!("canary{}/{}+{}={}", word(8), word(8), word(8), word(7));
        Self { needles: spellings(&value), value }
    }

    pub fn value(&self) -> &str {
        &self.value
    }

    /// The ASCII strings to search for. The base64 ones also match inside a longer encoded text.
    pub fn needles(&self) -> Vec<(Encoding, String)> {
        self.needles.clone()
    }

    /// The plainest encoding in which `bytes` hold the canary.
    pub fn find(&self, bytes: &[u8]) -> Option<Encoding> {
        bytes
            .utf8_chunks()
            .map(|chunk| chunk.valid())
            .filter(|text| text.len() >= self.value.len())
            .filter_map(|text| self.needles.iter().find(|(_, needle)| text.contains(needle.as_str())))
            .map(|(encoding, _)| *encoding)
            .min()
    }
}

/// Without the value: in a log it would look like the plugin's leak.
impl fmt::Debug for Canary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Canary").finish_non_exhaustive()
    }
}
