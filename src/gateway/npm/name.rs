//! Package names and versions that are safe to put in a URL and in JSON as they are.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PackageName(String);

impl PackageName {
    pub fn parse(text: &str) -> Option<PackageName> {
        let valid = match text.strip_prefix('@') {
            Some(scoped) => scoped.split_once('/').is_some_and(|(scope, name)| is_segment(scope) && is_segment(name)),
            // A registry's own endpoints start with `-/` or `_`.
            None => is_segment(text) && text != "-" && !text.starts_with(['.', '_']),
        };
        (valid && text.len() <= 214).then(|| PackageName(text.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// With its `@`.
    pub fn scope(&self) -> Option<&str> {
        self.0.split_once('/').map(|(scope, _)| scope)
    }

    pub fn basename(&self) -> &str {
        self.0.split_once('/').map_or(&self.0, |(_, basename)| basename)
    }

    pub fn tarball_path(&self, version: &str) -> String {
        format!("/{self}/-/{}-{version}.tgz", self.basename())
    }
}

impl fmt::Display for PackageName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

fn is_segment(text: &str) -> bool {
    !matches!(text, "" | "." | "..") && is_made_of(text, b"-_.~!*'()")
}

pub fn is_version_or_tag(text: &str) -> bool {
    text.len() <= 256 && text.starts_with(|first: char| first.is_ascii_alphanumeric()) && is_made_of(text, b"-_.+")
}

fn is_made_of(text: &str, punctuation: &[u8]) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || punctuation.contains(&byte))
}
