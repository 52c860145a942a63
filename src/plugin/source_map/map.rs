//! One source map, with its sources as paths in the package.

use oxc_sourcemap::{SourceMap, Token};
use percent_encoding::percent_decode_str;

use crate::plugin::paths;
use crate::support::diagnostic::Location;

const CODE: [&str; 12] = ["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "vue", "svelte", "coffee", "civet"];

pub struct Map {
    /// In the order of the packed code.
    tokens: Vec<Token>,
    /// `None` for one that is not the plugin's code.
    sources: Vec<Option<MappedSource>>,
}

pub struct MappedSource {
    path: String,
    pub content: Option<String>,
}

impl Map {
    /// `folder` is the map's own, in the package. `build_folder` is where the package was when it was built.
    pub fn parse(text: &str, folder: &str, build_folder: Option<&str>) -> Option<Self> {
        let map = SourceMap::from_json_string(text).ok()?;
        let source = |(index, name): (u32, Option<&str>)| {
            let path = path_in_package(map.get_source_root().unwrap_or_default(), name?, folder, build_folder)?;
            Some(MappedSource { path, content: map.get_source_content(index).map(str::to_owned) })
        };
        let mut tokens: Vec<_> = map.get_tokens().collect();
        tokens.sort_by_key(packed_place);
        Some(Self { tokens, sources: (0..).zip(map.get_sources()).map(source).collect() })
    }

    pub fn without_contents(mut self) -> Self {
        self.sources.iter_mut().flatten().for_each(|source| source.content = None);
        self
    }

    pub fn source(&self, path: &str) -> Option<&MappedSource> {
        self.sources.iter().flatten().find(|source| source.path == path)
    }

    /// Both count from 1. With no column, the line's first token is taken.
    pub fn origin(&self, line: u32, column: Option<u32>) -> Option<Location> {
        let (line, wanted) = (line.checked_sub(1)?, column.unwrap_or(0).saturating_sub(1));
        let after = self.tokens.partition_point(|token| packed_place(token) <= (line, wanted));
        let on_line = |index: usize| self.tokens.get(index).filter(|token| token.get_dst_line() == line);
        let token = after.checked_sub(1).and_then(on_line).or_else(|| on_line(after))?;
        let source = self.sources.get(token.get_source_id()? as usize)?.as_ref()?;
        let place = Location::new(&source.path, Some(token.get_src_line() as usize + 1));
        Some(if column.is_some() { place.with_column(token.get_src_col() as usize + 1) } else { place })
    }
}

fn packed_place(token: &Token) -> (u32, u32) {
    (token.get_dst_line(), token.get_dst_col())
}

fn path_in_package(root: &str, name: &str, folder: &str, build_folder: Option<&str>) -> Option<String> {
    let whole = if root.is_empty() || name.contains("://") { name.to_owned() } else { format!("{root}/{name}") };
    let whole = percent_decode_str(&whole).decode_utf8_lossy().replace('\\', "/");
    let plain = whole.strip_prefix("file://").unwrap_or(&whole);
    let path = match plain.strip_prefix("webpack://") {
        // The bundle's name comes first, and then the path from the package.
        Some(rest) => paths::join("", rest.split_once("/./")?.1),
        None if plain.starts_with('/') => paths::join("", plain.strip_prefix(build_folder?)?.strip_prefix('/')?),
        None => paths::join(folder, plain).filter(|_| !plain.contains(':')),
    }?;
    let is_own = !path.split('/').any(|part| part == "node_modules") && !path.contains(char::is_control);
    (is_own && CODE.contains(&paths::extension(&path))).then_some(path)
}
