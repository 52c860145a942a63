//! A package as npm names it with a version.

/// The two parts of `name@range`. `None` for a name alone, whose scope may start with `@`.
pub fn split_spec(spec: &str) -> Option<(&str, &str)> {
    spec.rsplit_once('@').filter(|(name, _)| !name.is_empty())
}
