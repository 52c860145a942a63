//! A secret that the user has given to the plugin.

use super::encoding::spellings;

#[derive(Clone)]
pub struct GivenSecret {
    /// Where the scenario has it, such as `env.API_KEY`.
    pub key: String,
    needles: Vec<String>,
}

impl GivenSecret {
    pub fn new(key: String, value: &str) -> Self {
        // Output is searched line by line.
        let line = value.lines().map(str::trim).max_by_key(|line| line.len()).unwrap_or(value);
        Self { key, needles: spellings(line).into_iter().map(|(_, needle)| needle).collect() }
    }

    /// In any [`Encoding`](super::Encoding).
    pub fn is_in(&self, text: &str) -> bool {
        self.needles.iter().any(|needle| text.contains(needle))
    }
}
