//! The terminal output of real runs, kept in `tests/golden/`. `UPDATE_GOLDEN=1` rewrites the files.

use regex::Regex;

use super::repository;

/// What differs from run to run, or from machine to machine, and what stands in its place.
const VARYING: [(&str, &str); 15] = [
    (r"(?m)^  \.\.\. .*\n", ""),
    (r"(?m)^  reused: .*\n", ""),
    (r"[\d.]+s more to boot \(.*\)", "<boot time>"),
    (r"[\d.]+ s after it started", "<time> after it started"),
    (r"(?m) +(\d+m)?[\d.]+s$", ""),
    (r"\((cached|installed)\)", "(…)"),
    (r" --base-image \S+| --runner namespaces", ""),
    (r"(?m)^note: .* the embedded sandbox.*\n", ""),
    (r"\S+/out/report", "<output>/report"),
    (r"\S+/bin/node ", "node "),
    (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "<id>"),
    (r"\b[0-9a-f]{8,}\b", "<id>"),
    (r"127\.0\.0\.1:\d+", "127.0.0.1:<port>"),
    (r"attempt \d\d", "attempt <n>"),
    (r"logs/\d+-", "logs/<n>-"),
];

#[track_caller]
pub fn assert_golden(name: &str, terminal: &str) {
    let terminal = terminal.replace(repository().to_str().unwrap(), "<checkout>");
    let mask = |text: String, (pattern, mask)| Regex::new(pattern).unwrap().replace_all(&text, mask).into_owned();
    let actual = VARYING.into_iter().fold(terminal, mask);
    let file = repository().join(format!("tests/golden/{name}.txt"));
    if std::env::var_os("UPDATE_GOLDEN").is_some() {
        std::fs::write(&file, &actual).unwrap();
    }
    let expected = std::fs::read_to_string(&file).unwrap_or_default();
    assert!(actual == expected, "{} has:\n{expected}\nand the run printed:\n{actual}", file.display());
}
