//! What the user typed to name a plugin.

use std::path::{Path, PathBuf};

use url::Url;

use super::manifest::is_npm_name;
use super::{paths, suggest};
use crate::plugin::errors::{invalid_source, unreadable_source};
use crate::report::SourceKind;
use crate::support::diagnostic::Diagnostic;
use crate::support::files::typed_path;

const SHORTHANDS: [(&str, &str); 3] =
    [("github:", "github.com"), ("gitlab:", "gitlab.com"), ("bitbucket:", "bitbucket.org")];
const TARBALL_SUFFIXES: [&str; 3] = [".tgz", ".tar.gz", ".tar"];

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Directory(PathBuf),
    Tarball(PathBuf),
    Npm {
        name: String,
        selector: String,
    },
    /// `url` is in the form that git takes, without `git+`.
    Git {
        url: String,
        reference: Option<String>,
        subdirectory: Option<String>,
    },
}

impl Source {
    /// What follows a mutable source's name in its refusal, and the fix.
    pub const MUTABLE: &str = "is mutable: it can be something else tomorrow";
    pub const PIN_IT: &str =
        "name an exact version or a 40-digit commit, or pass --allow-mutable-source; for a directory, start with ./";

    pub fn is_remote_git(&self) -> bool {
        matches!(self, Self::Git { url, .. } if !url.starts_with("file:"))
    }

    /// Relative paths are taken from `base`.
    pub fn parse(input: &str, base: &Path) -> Result<Source, Diagnostic> {
        if input.trim().is_empty() || input.contains(char::is_control) {
            return Err(invalid_source(
                "the source is empty or holds a control character",
                "name a plugin directory, a .tgz file, name@version or github:owner/repo#commit",
            ));
        }
        if let Some(spec) = input.strip_prefix("npm:") {
            return parse_npm(spec);
        }
        if let Some(path) = input.strip_prefix("file:") {
            return parse_file_url(input, path, base);
        }
        if input.contains("://") || SHORTHANDS.iter().any(|(prefix, _)| input.starts_with(prefix)) {
            return parse_git(input);
        }
        let path = locate(input, base);
        if path.exists() {
            return from_path(&path);
        }
        let has_password =
            input.split_once('@').is_some_and(|(user, _)| user.contains(':') && !user.contains(['/', '\\']));
        if has_password {
            Err(credentials_refused())
        } else if input.starts_with("git@") && input.contains(':') {
            parse_git(input)
        } else if looks_like_path(input) {
            from_path(&path)
        } else {
            parse_npm(input)
        }
    }

    pub fn kind(&self) -> SourceKind {
        match self {
            Self::Directory(_) => SourceKind::LocalDirectory,
            Self::Tarball(_) => SourceKind::Tarball,
            Self::Npm { .. } => SourceKind::Npm,
            Self::Git { .. } => SourceKind::Git,
        }
    }

    /// Whether someone else can change what this names.
    pub fn is_mutable(&self) -> bool {
        match self {
            Self::Directory(_) | Self::Tarball(_) => false,
            Self::Npm { selector, .. } => !is_exact_version(selector),
            Self::Git { reference, .. } => !reference.as_deref().is_some_and(is_commit),
        }
    }

    /// Text that parses back to this source from any directory.
    pub fn spec(&self) -> String {
        match self {
            Self::Directory(path) | Self::Tarball(path) => match path.to_str() {
                Some(text) if !text.contains(char::is_control) => text.to_owned(),
                _ => Url::from_file_path(path).map_or_else(|()| path.display().to_string(), String::from),
            },
            // The prefix keeps a directory of the same name from winning.
            Self::Npm { name, selector } => format!("npm:{name}@{selector}"),
            Self::Git { url, reference, subdirectory } => {
                let prefix = if url.contains("://") && !url.starts_with("git://") { "git+" } else { "" };
                let path = subdirectory.as_ref().map(|directory| format!("path:/{directory}"));
                let fragment = reference.iter().cloned().chain(path).collect::<Vec<_>>().join("&");
                format!("{prefix}{url}{}{fragment}", if fragment.is_empty() { "" } else { "#" })
            }
        }
    }
}

fn parse_file_url(input: &str, path: &str, base: &Path) -> Result<Source, Diagnostic> {
    let literal = locate(path.strip_prefix("//").unwrap_or(path), base);
    if literal.exists() {
        return from_path(&literal);
    }
    let url = Url::parse(input).ok().filter(|_| path.starts_with('/'));
    match url.and_then(|url| url.to_file_path().ok()) {
        Some(decoded) => from_path(&decoded),
        None if path.starts_with("//") && path.contains('@') => Err(credentials_refused()),
        None => from_path(&literal),
    }
}

/// A backslash is a separator unless a file really has it in its name.
fn locate(input: &str, base: &Path) -> PathBuf {
    let absolute = |text: &str| {
        let path = typed_path(text, base);
        std::path::absolute(&path).unwrap_or(path)
    };
    Some(absolute(input)).filter(|path| path.exists()).unwrap_or_else(|| absolute(&input.replace('\\', "/")))
}

fn looks_like_path(input: &str) -> bool {
    let name = split_npm_spec(input).0;
    input.starts_with(['.', '~'])
        || input.contains('\\')
        || !input.is_ascii()
        || name.contains(' ')
        || name.matches('/').count() > usize::from(name.starts_with('@'))
        || input == "package.json"
        || TARBALL_SUFFIXES.iter().any(|suffix| input.ends_with(suffix))
}

fn from_path(path: &Path) -> Result<Source, Diagnostic> {
    let canonical = |path: &Path| dunce::canonicalize(path).map_err(|error| unreadable_source(path, &error));
    if matches!(path.try_exists(), Ok(false)) {
        return Err(suggest::missing_path(
            path,
            "name a plugin directory, a .tgz file, name@version or github:owner/repo#commit",
        ));
    }
    let real = canonical(path)?;
    if real.is_dir() {
        let has_manifest = real.join("package.json").is_file();
        return if has_manifest { Ok(Source::Directory(real)) } else { Err(suggest::no_manifest(&real)) };
    }
    if !real.is_file() {
        return Err(invalid_source(
            format!("{} is neither a directory nor a regular file", path.display()),
            "save the tarball to a file and name that",
        ));
    }
    match path.parent() {
        Some(directory) if path.ends_with("package.json") => canonical(directory).map(Source::Directory),
        _ => Ok(Source::Tarball(real)),
    }
}

fn split_npm_spec(spec: &str) -> (&str, &str) {
    let separator = spec.match_indices('@').map(|(index, _)| index).find(|index| *index > 0);
    let parts = separator.and_then(|index| spec.split_at_checked(index));
    parts.map_or((spec, ""), |(name, rest)| (name, rest.strip_prefix('@').unwrap_or(rest)))
}

fn parse_npm(spec: &str) -> Result<Source, Diagnostic> {
    let (name, selector) = split_npm_spec(spec.trim());
    if !is_npm_name(name) {
        // What precedes an @ may be a password.
        let shown = if name.contains(':') { "the source".to_owned() } else { format!("{name:?}") };
        return Err(invalid_source(
            format!("{shown} is neither an existing path nor a valid npm package name"),
            "write ./directory for a path, or name@version for an npm package",
        ));
    }
    let selector = selector.trim();
    if selector.starts_with(['-', '.'])
        || !selector.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" .-+_^~<>=|*".contains(&byte))
    {
        return Err(invalid_source(
            format!("what follows {name}@ is not a version, a range or a tag"),
            format!("write an exact version, such as {name}@1.2.3"),
        ));
    }
    let selector = match selector.trim_start_matches(['=', 'v']) {
        exact if is_exact_version(exact) => exact,
        _ if selector.is_empty() => "latest",
        _ => selector,
    };
    Ok(Source::Npm { name: name.to_owned(), selector: selector.to_owned() })
}

fn is_exact_version(selector: &str) -> bool {
    let core = selector.split(['-', '+']).next().unwrap_or_default();
    core.split('.').count() == 3
        && core.split('.').all(|number| number.parse::<u64>().is_ok())
        && selector.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-+".contains(&byte))
}

pub(super) fn is_commit(reference: &str) -> bool {
    reference.len() == 40 && reference.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Whether git would take this for one branch, tag or commit, and not for an option or a refspec.
pub(super) fn is_git_reference(reference: &str) -> bool {
    !reference.is_empty()
        && !reference.starts_with(['-', '+'])
        && !reference.contains("..")
        && !reference.contains("@{")
        && !reference.contains(|c: char| c.is_whitespace() || c.is_control() || "~^:?*[\\".contains(c))
}

// No error from here on repeats the URL: a secret can sit in any part of it.
fn parse_git(input: &str) -> Result<Source, Diagnostic> {
    let (location, fragment) = input.split_once('#').unwrap_or((input, ""));
    let url = git_url(location)?;
    let (mut reference, mut subdirectory) = (None, None);
    for part in fragment.split('&').filter(|part| !part.is_empty()) {
        if let Some(path) = part.strip_prefix("path:") {
            let inside = paths::join("", &path.replace('\\', "/")).ok_or_else(|| {
                invalid_source("the Git source's path: leads outside the repository", "write &path:/packages/name")
            })?;
            subdirectory = Some(inside).filter(|path| !path.is_empty());
        } else if reference.is_none() && is_git_reference(part) {
            reference = Some(if is_commit(part) { part.to_ascii_lowercase() } else { part.to_owned() });
        } else {
            return Err(invalid_source(
                "what follows # in the Git source is not one commit, branch or tag",
                "write #<40-digit commit>, and then &path:/directory if the plugin is not at the root",
            ));
        }
    }
    Ok(Source::Git { url, reference, subdirectory })
}

fn git_url(location: &str) -> Result<String, Diagnostic> {
    let malformed = || {
        invalid_source(
            "the source is not a valid Git URL",
            "write git+https://host/owner/repo.git#<commit> or github:owner/repo#<commit>",
        )
    };
    let is_name = |text: &str| {
        !text.is_empty()
            && !text.starts_with('-')
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
    };
    for (prefix, host) in SHORTHANDS {
        if let Some(repository) = location.strip_prefix(prefix) {
            let repository = repository.trim_end_matches('/').trim_end_matches(".git");
            let is_valid = repository.contains('/') && repository.split('/').all(is_name);
            return is_valid.then(|| format!("https://{host}/{repository}.git")).ok_or_else(malformed);
        }
    }
    let bare = location.strip_prefix("git+").unwrap_or(location);
    let parsed = Url::parse(bare);
    // npm also allows git's host:path form after ssh://.
    let scp_form = if parsed.is_err() { bare.strip_prefix("ssh://").unwrap_or(bare) } else { bare };
    if let Some((host, path)) = scp_form.strip_prefix("git@").and_then(|rest| rest.split_once(':')) {
        let is_valid = is_name(host) && !path.is_empty() && !path.starts_with('-') && !scp_form.contains("://");
        return is_valid.then(|| scp_form.to_owned()).ok_or_else(malformed);
    }
    let url = parsed.map_err(|_| if bare.contains('@') { credentials_refused() } else { malformed() })?;
    if url.password().is_some() || (!url.username().is_empty() && url.scheme() != "ssh") {
        return Err(credentials_refused());
    }
    let is_marked = bare != location || url.path().trim_end_matches('/').ends_with(".git");
    match url.scheme() {
        "http" | "https" if !is_marked => Err(invalid_source(
            "a tarball or a page at an http(s) URL cannot be the source",
            "download the tarball and name the file; for a Git repository, put git+ before the URL",
        )),
        _ if url.query().is_some() => Err(credentials_refused()),
        "file" => Ok(url.into()),
        "http" | "https" | "ssh" | "git" if url.host_str().is_some_and(|host| !host.starts_with('-')) => Ok(url.into()),
        _ => Err(malformed()),
    }
}

fn credentials_refused() -> Diagnostic {
    invalid_source(
        "the source URL holds credentials or a query, which would be written to reports",
        "remove them from the URL, and let a Git credential helper or an SSH key sign in",
    )
}

#[cfg(test)]
#[path = "source_tests.rs"]
mod tests;
