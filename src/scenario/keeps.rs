//! `expect.keeps`, and other paths in the sandbox. They are shown as `~/x`, `$DSH_HOME/x`, `$WORKSPACE/x` and `$TMPDIR/x`.

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};

use super::error::quote;
use crate::support::diagnostic::Diagnostic;

const START_WITH_A_ROOT: &str = "start it with `~/`, `$DSH_HOME/`, `$WORKSPACE/` or `$TMPDIR/`";
/// globset recurses into nested braces.
const MAX_PATTERN_BYTES: usize = 1024;

/// Matches each kept path and all below it. A pattern that loading would have refused matches nothing.
pub fn keeps_matcher(patterns: &[String]) -> GlobSet {
    matcher(patterns).unwrap_or_else(|_| GlobSet::empty())
}

/// The path of one file, with its root spelt as paths are shown.
pub fn shown_path(text: &str) -> Result<String, Diagnostic> {
    let path = text.replace('\\', "/");
    let fault = match path.split_once('/') {
        _ if path.contains(char::is_control) => "holds a control character",
        Some((first, rest)) if root_named(first).is_some() && !rest.ends_with(['/', '*']) && !rest.is_empty() => {
            return rooted(&path).map(|paths| paths.concat());
        }
        Some((first, _)) if root_named(first).is_some() => "is not one file",
        _ => "is in none of the sandbox's folders",
    };
    Err(Diagnostic::input(format!("{} {fault}", quote(text)), format!("name a file, and {START_WITH_A_ROOT}")))
}

pub(super) fn matcher(patterns: &[String]) -> Result<GlobSet, Diagnostic> {
    let mut builder = GlobSetBuilder::new();
    for glob in patterns.iter().filter_map(|pattern| globs(pattern).ok()).flatten() {
        builder.add(glob);
    }
    builder.build().map_err(|_| Diagnostic::input("these globs are too complex to match", "use fewer or simpler ones"))
}

pub(super) fn globs(pattern: &str) -> Result<Vec<Glob>, Diagnostic> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(Diagnostic::input(
            format!("this glob is over the limit of {MAX_PATTERN_BYTES} bytes"),
            "shorten it",
        ));
    }
    rooted(pattern)?
        .into_iter()
        .flat_map(|path| [format!("{path}/**"), path])
        .map(|glob| GlobBuilder::new(&glob).literal_separator(true).backslash_escape(true).build())
        .collect::<Result<_, _>>()
        .map_err(|error| {
            let cause = format!("{} is not a valid glob: {}", quote(pattern), error.kind());
            Diagnostic::input(cause, "correct it, or put `\\` before a bracket or brace that is part of the name")
        })
}

/// The pattern with its root spelt as paths are shown, and without a closing `/**`.
fn rooted(pattern: &str) -> Result<Vec<String>, Diagnostic> {
    let refuse = |fault: &str| Err(Diagnostic::input(format!("{} {fault}", quote(pattern)), START_WITH_A_ROOT));
    let path = with_forward_slashes(pattern);
    if matches!(path.as_bytes(), [b'/', ..] | [b'A'..=b'Z' | b'a'..=b'z', b':', b'/', ..]) {
        return refuse("is an absolute path, and the sandbox has its own");
    }
    let mut segments: Vec<&str> = path.split('/').filter(|segment| !matches!(*segment, "" | ".")).collect();
    if segments.contains(&"..") {
        return refuse("climbs out of its directory with `..`");
    }
    while segments.last() == Some(&"**") {
        segments.pop();
    }
    let under = |root: &str, rest: &[&str]| [&[root], rest].concat().join("/");
    let (first, rest) = segments.split_first().map_or(("", [].as_slice()), |(first, rest)| (*first, rest));
    Ok(match (root_named(first), segments.as_slice()) {
        (Some("~"), [_, ".dsh", rest @ ..]) => vec![under("$DSH_HOME", rest)],
        (Some(root), _) => vec![under(root, rest)],
        (None, _) if first.starts_with(['$', '%']) => return refuse("starts with an unknown root"),
        // Every shown path has a root as its first segment, so `*` stands for any of them.
        (None, [".dsh", rest @ ..] | ["**", ".dsh", rest @ ..]) => {
            vec![under("$DSH_HOME", rest), under("*", &segments)]
        }
        (None, ["**", ..]) => vec![segments.join("/")],
        (None, _) => vec![under("*", &segments)],
    })
}

fn root_named(segment: &str) -> Option<&'static str> {
    match segment {
        "~" | "$HOME" | "${HOME}" => Some("~"),
        "$DSH_HOME" | "${DSH_HOME}" => Some("$DSH_HOME"),
        "$WORKSPACE" | "${WORKSPACE}" => Some("$WORKSPACE"),
        "$TMPDIR" | "${TMPDIR}" => Some("$TMPDIR"),
        _ => None,
    }
}

/// Keeps only the backslashes that escape a glob character.
fn with_forward_slashes(pattern: &str) -> String {
    const GLOB_CHARACTERS: [char; 6] = ['*', '?', '[', ']', '{', '}'];
    let mut pieces = pattern.split('\\');
    let first = pieces.next().unwrap_or_default();
    // In `~\notes\*.db` the star is a wildcard: the author writes Windows paths, where no name can hold one.
    let is_windows_path = !pattern.contains('/')
        && (root_named(first).is_some() || pieces.clone().any(|piece| !piece.starts_with(GLOB_CHARACTERS)));
    pieces.fold(first.to_owned(), |path, piece| {
        let is_wildcard = piece.starts_with("**") || (is_windows_path && piece.starts_with(['*', '?']));
        let is_escape = piece.starts_with(GLOB_CHARACTERS) && !is_wildcard;
        path + if is_escape { "\\" } else { "/" } + piece
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_what_their_authors_mean() {
        for (pattern, kept, not_kept) in [
            ("~/.notes", "~/.notes/a/b", "~/.notes2"),
            ("~/.notes/**", "~/.notes", "$TMPDIR/.notes"),
            ("~/.notes/", "~/.notes/a", "~"),
            ("~/*.db", "~/a.db", "~/sub/a.db"),
            ("$HOME/{a,b}", "~/b", "~/c"),
            ("${DSH_HOME}/x", "$DSH_HOME/x", "~/x"),
            ("~/.dsh/x", "$DSH_HOME/x/y", "$DSH_HOME/y"),
            (".dsh/x", "$DSH_HOME/x", "$DSH_HOME/y"),
            ("$TMPDIR/**", "$TMPDIR/a/b", "~/a"),
            (r"~\.notes\**", "~/.notes", "~/.other"),
            (r"$WORKSPACE\out\*.log", "$WORKSPACE/out/a.log", "$WORKSPACE/a.log"),
            (r"~/a\*\[1\]", "~/a*[1]", "~/ab[1]"),
            ("**/cache", "$TMPDIR/a/b/cache/c", "~/caches"),
            ("./cache/*.bin", "$WORKSPACE/cache/a.bin", "~/deep/cache/a.bin"),
        ] {
            let matcher = keeps_matcher(&[pattern.to_owned()]);
            assert!(matcher.is_match(kept), "{pattern} should keep {kept}");
            assert!(!matcher.is_match(not_kept), "{pattern} should not keep {not_kept}");
        }
    }

    #[test]
    fn patterns_that_could_never_match_are_refused() {
        for pattern in ["/tmp/x", r"C:\Users\x", r"\\server\x", "~/../x", "$XDG_DATA_HOME/x", "~/[a", &"{".repeat(2000)]
        {
            assert!(globs(pattern).is_err(), "{pattern}");
        }
    }

    #[test]
    fn the_deepest_braces_within_the_limit_fit_the_stack() {
        let _ = matcher(&["{".repeat(511) + "a" + &"}".repeat(511), "{a,".repeat(255) + &"}".repeat(255)]);
    }
}
