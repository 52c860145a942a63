//! Node's module resolution, over the names in a tarball.

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::Package;
use super::script::Format;
use crate::plugin::paths;

const EXTENSIONS: [&str; 3] = [".js", ".json", ".node"];
const TYPESCRIPT_EXTENSIONS: [&str; 7] = [".ts", ".tsx", ".mts", ".cts", ".js", ".json", ".node"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loader {
    Import,
    Require,
}

impl Loader {
    fn conditions(self) -> [&'static str; 5] {
        [if self == Self::Import { "import" } else { "require" }, "default", "node", "node-addons", "module-sync"]
    }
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
    has_imports: bool,
    /// The fields that resolution reads, as JSON.
    pub text: String,
}

impl Scope {
    pub fn of(json: &Value) -> Self {
        let format = match json.get("type").and_then(Value::as_str) {
            Some("module") => Format::Module,
            Some("commonjs") => Format::CommonJs,
            _ => Format::Detected,
        };
        let main = json.get("main").and_then(Value::as_str).filter(|main| !main.is_empty()).map(str::to_owned);
        let main = main.map(|main| main.replace('\\', "/"));
        let fields = [
            ("name", json["name"].clone()),
            ("main", json!(main)),
            ("exports", json["exports"].clone()),
            ("imports", json["imports"].clone()),
        ];
        Self {
            format,
            main,
            has_imports: json["imports"].is_object(),
            text: Value::from_iter(fields.into_iter().filter(|(_, value)| !value.is_null())).to_string(),
        }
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
        self.resolve_mapped(paths::parent(from), specifier, loader)
    }

    fn resolve_mapped(&self, directory: &str, specifier: &str, loader: Loader) -> Resolution {
        match self.resolver.map(directory, specifier, &loader.conditions()) {
            Ok(Some(target)) => self.resolve_url("", &target),
            Ok(None) if specifier.starts_with('#') && self.has_imports(directory) => Resolution::Foreign,
            Ok(None) | Err(_) => Resolution::Unmapped,
        }
    }

    fn has_imports(&self, directory: &str) -> bool {
        self.scope_of(&format!("{directory}/")).is_some_and(|(_, scope)| scope.has_imports)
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
        match (self.exports(), subpath.strip_prefix('.')) {
            (Some(_), Some(rest)) => self.resolve_mapped("", &format!("{}{rest}", self.manifest.name), loader),
            (Some(_), None) => Resolution::Unmapped,
            (None, Some("")) => self
                .resolver
                .search("", &EXTENSIONS)
                .map_or_else(|| Resolution::Missing(self.main_path()), Resolution::File),
            (None, _) => self.resolve_path("", subpath, loader),
        }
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
        let wanted = if names_directory && !path.is_empty() { format!("{path}/") } else { path.clone() };
        self.resolver.search(&wanted, &EXTENSIONS).map_or(Resolution::Missing(path), Resolution::File)
    }

    /// Whether the file that `main` names is packed. Node falls back on `index.js` if it is not.
    pub(in crate::plugin) fn has_main(&self) -> bool {
        self.resolver.search(&self.main_path(), &EXTENSIONS).is_some()
    }

    /// TypeScript sources name each other without an extension, or by that of their output.
    fn probe_typescript(&self, path: &str) -> Option<String> {
        let stem = [".js", ".mjs", ".cjs", ".jsx"].iter().find_map(|it| path.strip_suffix(it)).unwrap_or(path);
        self.resolver.search(stem, &TYPESCRIPT_EXTENSIONS)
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

/// `None` if no condition applies, and `Some(None)` if the one that does is `null`.
pub fn select_target(target: &Value, loader: Loader) -> Option<Option<&str>> {
    let applies = |condition: &str| loader.conditions().contains(&condition);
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
