//! Node's module resolution, over the names in a tarball.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::Package;
use super::script::Format;
use crate::plugin::paths;

const PROBED_SUFFIXES: [&str; 7] = ["", ".js", ".json", ".node", "/index.js", "/index.json", "/index.node"];
const TYPESCRIPT_SUFFIXES: [&str; 6] = [".ts", ".tsx", ".mts", ".cts", "/index.ts", "/index.tsx"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loader {
    Import,
    Require,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Resolution {
    File(String),
    Missing(String),
    /// Above the package's root.
    Outside,
    /// `exports` or `imports` has no valid target for it.
    Unmapped,
    /// Another package or a built-in module.
    Foreign,
}

/// What one package.json says about the files below it.
#[derive(Debug)]
pub struct Scope {
    format: Format,
    main: Option<String>,
    imports: Option<Box<Value>>,
}

impl Scope {
    pub fn of(json: &Value) -> Self {
        let format = match json.get("type").and_then(Value::as_str) {
            Some("module") => Format::Module,
            Some("commonjs") => Format::CommonJs,
            _ => Format::Detected,
        };
        let main = json.get("main").and_then(Value::as_str).filter(|main| !main.is_empty()).map(str::to_owned);
        Self { format, main, imports: json.get("imports").cloned().map(Box::new) }
    }
}

impl Package {
    pub(in crate::plugin) fn resolve(&self, from: &str, specifier: &str, loader: Loader) -> Resolution {
        if paths::is_relative_specifier(specifier) {
            let resolution = self.resolve_path(paths::parent(from), specifier, loader);
            let from_typescript = matches!(self.format_of(from), Some(Format::TypeScript | Format::Tsx));
            return match &resolution {
                Resolution::Missing(path) if from_typescript => {
                    self.probe_typescript(path).map_or(resolution, Resolution::File)
                }
                _ => resolution,
            };
        }
        if !specifier.starts_with('#') {
            return self.resolve_own_name(specifier, loader);
        }
        let target = self.scope_of(from).and_then(|(directory, scope)| {
            Some((directory, map_subpath(scope.imports.as_deref()?, specifier, loader)?))
        });
        match target {
            Some((directory, target)) if target.starts_with("./") => self.resolve_url(directory, &target),
            Some((_, target)) => self.resolve_own_name(&target, loader),
            None => Resolution::Unmapped,
        }
    }

    fn resolve_own_name(&self, specifier: &str, loader: Loader) -> Resolution {
        match specifier.strip_prefix(&self.manifest.name) {
            // A package may wrap the dependency that it is named after.
            Some(_) if self.exports().is_none() && self.depends_on(&self.manifest.name) => Resolution::Foreign,
            Some(rest) if rest.is_empty() || rest.starts_with('/') => self.resolve_subpath(&format!(".{rest}"), loader),
            _ => Resolution::Foreign,
        }
    }

    /// `.` or `./sub`, as another package would get it.
    pub(in crate::plugin) fn resolve_subpath(&self, subpath: &str, loader: Loader) -> Resolution {
        let Some(exports) = self.exports() else {
            return match subpath {
                "." => self.probe_directory("").map_or_else(|| Resolution::Missing(self.main_path()), Resolution::File),
                _ => self.resolve_path("", subpath, loader),
            };
        };
        let target = match has_subpaths(exports) {
            true => map_subpath(exports, subpath, loader),
            false => select_target(exports, loader).flatten().filter(|_| subpath == ".").map(str::to_owned),
        };
        target.filter(|it| it.starts_with("./")).map_or(Resolution::Unmapped, |target| self.resolve_url("", &target))
    }

    /// A relative URL names exactly one file.
    pub(in crate::plugin) fn resolve_url(&self, directory: &str, url: &str) -> Resolution {
        let path = percent_decode_str(url.split(['?', '#']).next().unwrap_or_default()).decode_utf8_lossy();
        self.resolve_exact(directory, &path.replace('\\', "/"))
    }

    pub(in crate::plugin) fn resolve_exact(&self, directory: &str, relative: &str) -> Resolution {
        match paths::join(directory, relative) {
            Some(path) if self.files.contains(&path) => Resolution::File(path),
            Some(path) => Resolution::Missing(path),
            None => Resolution::Outside,
        }
    }

    fn resolve_path(&self, directory: &str, specifier: &str, loader: Loader) -> Resolution {
        if loader == Loader::Import {
            return self.resolve_url(directory, specifier);
        }
        let Some(path) = paths::join(directory, specifier) else { return Resolution::Outside };
        let names_directory = matches!(paths::file_name(specifier), "" | "." | "..");
        let file = self.probe(&path, PROBED_SUFFIXES.iter().take(4)).filter(|_| !names_directory);
        file.or_else(|| self.probe_directory(&path)).map_or(Resolution::Missing(path), Resolution::File)
    }

    fn probe_directory(&self, directory: &str) -> Option<String> {
        self.probe_main(directory).or_else(|| self.probe(directory, PROBED_SUFFIXES.iter().skip(4)))
    }

    /// The file that the `main` of a directory's package.json names.
    pub(in crate::plugin) fn probe_main(&self, directory: &str) -> Option<String> {
        let main = self.scopes.get(directory)?.main.as_deref()?;
        self.probe(&paths::join(directory, &main.replace('\\', "/"))?, PROBED_SUFFIXES.iter())
    }

    /// TypeScript sources name each other without an extension, or by that of their output.
    fn probe_typescript(&self, path: &str) -> Option<String> {
        let stem = [".js", ".mjs", ".cjs", ".jsx"].iter().find_map(|it| path.strip_suffix(it)).unwrap_or(path);
        self.probe(stem, TYPESCRIPT_SUFFIXES.iter().chain(&PROBED_SUFFIXES))
    }

    fn probe<'s>(&self, path: &str, suffixes: impl Iterator<Item = &'s &'s str>) -> Option<String> {
        let mut candidates = suffixes.map(|suffix| format!("{path}{suffix}").trim_start_matches('/').to_owned());
        candidates.find(|candidate| self.files.contains(candidate))
    }

    fn main_path(&self) -> String {
        let main = self.scopes.get("").and_then(|scope| scope.main.as_deref()).unwrap_or("index.js");
        paths::join("", main).unwrap_or_else(|| main.to_owned())
    }

    pub(in crate::plugin) fn exports(&self) -> Option<&Value> {
        self.manifest.json.get("exports").filter(|exports| !exports.is_null())
    }

    fn depends_on(&self, name: &str) -> bool {
        self.manifest.json.get("dependencies").is_some_and(|dependencies| dependencies.get(name).is_some())
    }

    fn scope_of<'p>(&self, path: &'p str) -> Option<(&'p str, &Scope)> {
        let parents =
            std::iter::successors(Some(paths::parent(path)), |it| (!it.is_empty()).then(|| paths::parent(it)));
        parents.into_iter().find_map(|directory| Some((directory, self.scopes.get(directory)?)))
    }

    /// How the file would be parsed, or `None` if it is not a script.
    pub(in crate::plugin) fn format_of(&self, path: &str) -> Option<Format> {
        match paths::extension(path) {
            "mjs" => Some(Format::Module),
            "cjs" => Some(Format::CommonJs),
            "js" | "" => self.scope_of(path).map(|(_, scope)| scope.format),
            _ if is_declaration(path) => None,
            "ts" | "mts" | "cts" => Some(Format::TypeScript),
            "tsx" | "jsx" => Some(Format::Tsx),
            _ => None,
        }
    }
}

pub fn is_declaration(path: &str) -> bool {
    [".d.ts", ".d.mts", ".d.cts"].iter().any(|suffix| path.ends_with(suffix))
}

/// Whether `exports` maps subpaths, rather than being the target of `.`.
pub fn has_subpaths(exports: &Value) -> bool {
    exports.as_object().and_then(|map| map.keys().next()).is_some_and(|key| key.starts_with('.'))
}

fn map_subpath(map: &Value, subpath: &str, loader: Loader) -> Option<String> {
    if let Some(target) = map.get(subpath) {
        return select_target(target, loader)?.map(str::to_owned);
    }
    let patterns = map.as_object()?.iter().filter_map(|(key, target)| {
        let (prefix, suffix) = key.split_once('*')?;
        let matched = subpath.strip_prefix(prefix)?.strip_suffix(suffix).filter(|matched| !matched.is_empty())?;
        Some(((prefix.len(), key.len()), matched, target))
    });
    let (_, matched, target) = patterns.max_by_key(|(specificity, ..)| *specificity)?;
    Some(select_target(target, loader)??.replacen('*', matched, 8))
}

/// `None` if no condition applies, and `Some(None)` if the one that does is `null`.
pub fn select_target(target: &Value, loader: Loader) -> Option<Option<&str>> {
    let applies = |condition: &str| match condition {
        "import" => loader == Loader::Import,
        "require" => loader == Loader::Require,
        other => matches!(other, "default" | "node" | "node-addons" | "module-sync"),
    };
    match target {
        Value::String(path) => Some(Some(path)),
        Value::Object(conditions) => {
            conditions.iter().filter(|(name, _)| applies(name)).find_map(|(_, target)| select_target(target, loader))
        }
        // Node takes the first well-formed fallback, whether or not its file exists.
        Value::Array(fallbacks) => (fallbacks.iter().filter_map(|fallback| select_target(fallback, loader)))
            .min_by_key(|path| (path.is_none(), !path.is_some_and(|path| path.starts_with("./")))),
        _ => Some(None),
    }
}
