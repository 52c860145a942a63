//! Counts and lists of names, as messages give them.

const NAMES_LISTED: usize = 6;
const CLOSE_ENOUGH: f64 = 0.8;

/// The first few, and how many more there are.
pub fn list<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(NAMES_LISTED).map(|name| name.as_ref().to_owned()).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The name that `name` could be a slip for.
pub fn nearest<'a>(name: &str, names: &'a [String]) -> Option<&'a String> {
    let similarity =
        |other: &&String| strsim::normalized_damerau_levenshtein(&name.to_lowercase(), &other.to_lowercase());
    names
        .iter()
        .max_by(|a, b| similarity(a).total_cmp(&similarity(b)))
        .filter(|other| similarity(other) >= CLOSE_ENOUGH)
}

/// A YAML flow list, ready to paste.
pub fn yaml_list<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    let quoted: Vec<_> = items.into_iter().map(|item| serde_json::Value::from(item.as_ref()).to_string()).collect();
    format!("[{}]", quoted.join(", "))
}

pub fn plural(count: usize, noun: &str) -> String {
    if count == 1 { noun.to_owned() } else { format!("{noun}s") }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {}", plural(count, noun))
}

/// Each name once.
pub fn sorted<'a>(names: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    names.into_iter().collect::<std::collections::BTreeSet<_>>().into_iter().cloned().collect()
}
