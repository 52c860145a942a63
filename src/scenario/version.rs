//! The spellings of a host version. Inside the tool it is always semver, also for a wheel.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

use super::error::quote;
use super::{Dsh, HostOrigin};
use crate::support::diagnostic::Diagnostic;

static SEMVER: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"^[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?(\+[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?$")
});
/// PEP 440 allows separators around each part, so this reads the semver spelling too.
static PEP_440: LazyLock<Regex> = LazyLock::new(|| {
    compile(concat!(
        r"^([0-9]+\.[0-9]+\.[0-9]+)",
        r"(?:[-._]?(alpha|a|beta|b|rc|c)[-._]?([0-9]+))?",
        r"(?:[-._]?(post)[-._]?([0-9]+))?",
        r"(?:[-._]?(dev)[-._]?([0-9]+))?$",
    ))
});
static DIST_TAG: LazyLock<Regex> = LazyLock::new(|| compile(r"^[A-Za-z][A-Za-z0-9._-]*$"));
/// npm reads these as ranges, although they start with a letter as tags do.
static RANGE_LIKE_TAG: LazyLock<Regex> = LazyLock::new(|| compile(r"^([vV][0-9]+|[xX])(\.|$)"));

#[expect(clippy::expect_used, reason = "the patterns are constants")]
fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("valid pattern")
}

impl Dsh {
    /// Reads an exact version or a dist-tag, with an optional `npm:` or `pypi:` before it.
    pub fn parse(flag: &str) -> Result<Dsh, String> {
        parse(flag, None).map_err(Diagnostic::one_line)
    }

    pub fn latest() -> Self {
        Self { version: "latest".to_owned(), from: HostOrigin::Npm }
    }

    /// Whether this is a version rather than a dist-tag.
    pub fn is_exact(&self) -> bool {
        SEMVER.is_match(&self.version)
    }

    /// The version as PyPI spells it, or unchanged if PyPI has no such spelling.
    pub fn pep440(&self) -> String {
        let Some((release, suffixes)) = wheel_parts(&self.version) else { return self.version.clone() };
        suffixes.into_iter().fold(release.to_owned(), |version, (label, number)| match label {
            "alpha" => format!("{version}a{number}"),
            "beta" => format!("{version}b{number}"),
            "rc" => format!("{version}rc{number}"),
            _ => format!("{version}.{label}{number}"),
        })
    }
}

impl fmt::Display for Dsh {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.from {
            HostOrigin::Npm => f.pad(&self.version),
            HostOrigin::Pypi => f.pad(&format!("pypi:{}", self.version)),
        }
    }
}

/// `stated` is the scenario's `dsh.from`, if it has one.
pub(super) fn parse(written: &str, stated: Option<HostOrigin>) -> Result<Dsh, Diagnostic> {
    let written = written.trim();
    let (prefixed, spec) = match written.split_once(':') {
        Some(("npm", spec)) => (Some(HostOrigin::Npm), spec),
        Some(("pypi", spec)) => (Some(HostOrigin::Pypi), spec),
        Some((prefix, _)) => {
            return Err(Diagnostic::input(format!("unknown origin {}", quote(prefix)), "use `npm:` or `pypi:`"));
        }
        None => (None, written),
    };
    if prefixed.zip(stated).is_some_and(|(prefixed, stated)| prefixed != stated) {
        return Err(Diagnostic::input(
            format!("{} contradicts `dsh.from`", quote(written)),
            "remove the prefix or `from`",
        ));
    }
    let from = prefixed.or(stated).unwrap_or_default();
    let number = spec.strip_prefix(['v', 'V']).unwrap_or(spec);
    let is_tag = DIST_TAG.is_match(spec) && !RANGE_LIKE_TAG.is_match(spec);
    let refuse = |fault: &str, fix: &str| Err(Diagnostic::input(format!("{} {fault}", quote(spec)), fix));

    match (from, wheel_as_semver(&number.to_ascii_lowercase())) {
        (HostOrigin::Npm, _) if SEMVER.is_match(number) => Ok(Dsh { version: number.to_owned(), from }),
        (HostOrigin::Npm, _) if is_tag => Ok(Dsh { version: spec.to_owned(), from }),
        (HostOrigin::Npm, Some(semver)) => {
            refuse("is how PyPI spells a version", &format!("write `{semver}`, or `pypi:{semver}` for the wheel"))
        }
        (HostOrigin::Npm, None) => {
            refuse("is not an exact version", "give one version such as `0.1.0-rc.8`, or a dist-tag such as `latest`")
        }
        (HostOrigin::Pypi, Some(version)) => Ok(Dsh { version, from }),
        (HostOrigin::Pypi, None) => {
            let fault = if is_tag { "is a dist-tag, and PyPI has none" } else { "is not an exact version on PyPI" };
            refuse(fault, "give one version such as `pypi:0.2.1-rc.2`")
        }
    }
}

fn wheel_as_semver(version: &str) -> Option<String> {
    let (release, suffixes) = wheel_parts(version)?;
    let suffixes: Vec<_> = suffixes.into_iter().map(|(label, number)| format!("{label}.{number}")).collect();
    Some(if suffixes.is_empty() { release.to_owned() } else { format!("{release}-{}", suffixes.join(".")) })
}

/// The release, and each suffix as a label in its semver spelling and a number.
fn wheel_parts(version: &str) -> Option<(&str, Vec<(&str, &str)>)> {
    let captures = PEP_440.captures(version)?;
    let mut groups = captures.iter().skip(1).flatten().map(|group| group.as_str());
    let release = groups.next()?;
    let suffixes = std::iter::from_fn(|| {
        let label = match groups.next()? {
            "a" => "alpha",
            "b" => "beta",
            "c" => "rc",
            label => label,
        };
        Some((label, groups.next()?))
    });
    Some((release, suffixes.collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_are_normalised_and_display_parses_back() {
        for (flag, shown, pep440) in [
            ("0.1.0-rc.8", "0.1.0-rc.8", "0.1.0rc8"),
            ("v0.1.0-rc.8", "0.1.0-rc.8", "0.1.0rc8"),
            ("npm:1.2.3+build.4", "1.2.3+build.4", "1.2.3+build.4"),
            ("pypi:0.2.1-rc.2", "pypi:0.2.1-rc.2", "0.2.1rc2"),
            ("pypi:0.2.1rc2", "pypi:0.2.1-rc.2", "0.2.1rc2"),
            ("pypi:v0.2.1a3.dev4", "pypi:0.2.1-alpha.3.dev.4", "0.2.1a3.dev4"),
            ("pypi:1.0.0", "pypi:1.0.0", "1.0.0"),
        ] {
            let dsh = Dsh::parse(flag).unwrap();
            assert_eq!((dsh.to_string().as_str(), dsh.pep440().as_str(), dsh.is_exact()), (shown, pep440, true));
            assert_eq!(Dsh::parse(shown), Ok(dsh));
        }
    }

    #[test]
    fn dist_tags_are_valid_but_not_exact() {
        for (flag, tag) in [("latest", "latest"), ("npm:next", "next"), ("vnext", "vnext")] {
            let dsh = Dsh::parse(flag).unwrap();
            assert_eq!((dsh.version.as_str(), dsh.is_exact()), (tag, false));
        }
    }

    #[test]
    fn ranges_and_other_specs_are_refused() {
        for flag in
            ["", "^0.1.0", "0.1", "1", "v1", "v0.1", "x", "0.1.x", "*", "npm:", "pip:1.0.0", "pypi:1.0.0-x", "../a"]
        {
            assert!(Dsh::parse(flag).is_err(), "{flag}");
        }
        insta::assert_snapshot!(Dsh::parse("0.2.1rc2").unwrap_err(), @"`0.2.1rc2` is how PyPI spells a version; write `0.2.1-rc.2`, or `pypi:0.2.1-rc.2` for the wheel");
    }
}
