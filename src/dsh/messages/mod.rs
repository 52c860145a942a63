//! Finds the cause in what DSH, Node and the package managers print.

mod packages;

use std::collections::BTreeSet;

pub use packages::*;
use regex::Regex;

use super::{Row, RowState};
use crate::sandbox::Ran;
use crate::support::diagnostic::{Code, Diagnostic, Location, TopicKind};
use crate::support::text::excerpt;

const DETAIL_LINES: usize = 8;
const STACK_FRAMES: usize = 60;
const LINE_CHARACTERS: usize = 600;

/// Lines that every failure prints, so they do not show the cause.
const NOISE: &str = r"(?x)^\s*(
    at\ |\.\.\.\ \d|[\^~\ ]+$|[\]\[{}],?$|Node\.js\ v\d|throw\ |(file://|node:|/)\S+:\d+$|>\ |\$\ |\++$
  | Progress:|Packages:|npm\ (notice|warn)|\[WARN\]|WARN\ |dsh\ web:|\(node:\d+\)|\(Use\ `node
  | npm\ error($|\ (code|path|command|A\ complete\ log|Lifecycle|workspace|location|errno|syscall))
  | dsh:\ (initialized\ profile|pnpm\ failed|plugin\ command\ failed|git-hosted)|\[?ELIFECYCLE
  | \S+\ (pre|post)?(install|prepare)(\$|:\ (Failed|Done)$)
)";
const ERROR_LINE: &str = r"(?i)(\berr(or)?\b|Error\b|ERR_|\bfatal\b|\bE:\ |not found|cannot|could not|failed)";

/// Compiled when needed, since few runs come here.
#[expect(clippy::expect_used, reason = "the patterns are constants, and the tests compile each")]
fn regex(source: &'static str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

fn pattern(source: &'static str) -> impl Fn(&str) -> bool + use<> {
    let regex = regex(source);
    move |text| regex.is_match(text)
}

/// The groups of each match.
fn captures(source: &'static str, text: &str) -> Vec<Vec<String>> {
    let groups = |found: regex::Captures| {
        found.iter().skip(1).map(|group| group.map_or("", |group| group.as_str()).to_owned()).collect()
    };
    regex(source).captures_iter(text).map(groups).collect()
}

fn first_capture(source: &'static str, text: &str) -> Option<String> {
    captures(source, text).concat().into_iter().next()
}

/// The first line that names an error and what follows it, or else the last lines.
pub fn cause(output: &str) -> Option<String> {
    let (is_noise, is_error) = (pattern(NOISE), pattern(ERROR_LINE));
    // pnpm 12 puts an error's code, its context and its cause on three lines.
    let spread = regex(r"(?m)^Error: (ERR_PNPM_\w+)\s+× (?:.*\n\s+╰─▶ )?");
    let output = spread.replace_all(output, "[$1] ");
    let all: Vec<&str> = output.lines().collect();
    // Node prints the source line that threw above a line of carets.
    let is_source = |index: usize| all.get(index + 1).is_some_and(|next| next.trim().starts_with('^'));
    let lines =
        all.iter().enumerate().filter(|(index, line)| !line.trim().is_empty() && !is_noise(line) && !is_source(*index));
    let mut seen = BTreeSet::new();
    let lines: Vec<&str> = lines.map(|(_, line)| line.trim()).filter(|line| seen.insert(*line)).collect();
    let is_thrown = pattern(r"^(\[?ERR_PNPM|dsh: fatal|\w*Error( \[\w+\])?: )");
    let start = lines.iter().position(|line| is_thrown(line)).or_else(|| lines.iter().position(|line| is_error(line)));
    let chosen = lines.iter().skip(start.unwrap_or(lines.len().saturating_sub(DETAIL_LINES))).take(DETAIL_LINES);
    let chosen: Vec<_> = chosen.map(|line| excerpt(line.trim_start_matches("npm error "), LINE_CHARACTERS)).collect();
    Some(chosen.join("\n")).filter(|text| !text.is_empty())
}

/// The cause of any failed command, or how it ended if it printed none.
pub fn command_failure(ran: &Ran) -> String {
    if let Some(limit) = ran.limit_reached("it") {
        return limit.message;
    }
    missing_package(ran).or_else(|| cause(&ran.output())).unwrap_or_else(|| format!("it {}", ran.exit.describe()))
}

/// `when` completes "the host exited with code 1 …".
pub fn crash(ran: &Ran, when: &str) -> Diagnostic {
    ran.limit_reached("the host").unwrap_or_else(|| {
        let mut crash = Code::LingerCrashed.because(format!("the host {} {when}", ran.exit.describe()));
        if let Some(cause) = cause(&ran.stderr) {
            crash = crash.quoting(cause.trim_start_matches("dsh: fatal load failure: "));
        }
        // The cause leaves the stack out.
        crash.details.stack = ran.stderr.lines().filter_map(Location::of_stack_line).take(STACK_FRAMES).collect();
        crash.with_evidence(&ran.logs)
    })
}

/// The rows that a host which gave up blames in its last words.
pub fn failed_rows(stderr: &str) -> Vec<Row> {
    let row = |id: &str, name: &str, state, error: String, missing| Row {
        id: id.to_owned(),
        name: name.to_owned(),
        state,
        error,
        missing,
        hooks: false,
    };
    let frames = captures(r"(at .*/profiles/[^/]+/node_modules/.*[^ {\n])", stderr).concat();
    let own = frames.first().cloned();
    // The error that was thrown is printed last, as the cause of the loader's own.
    let thrown = stderr.rsplit("[cause]: ").next().unwrap_or_default();
    let innermost =
        captures(r"(at .*/(?:profiles/[^/]+/node_modules/|node_modules/@deepseek-ai/dsh).*[^ {\n])", thrown);
    let in_host = innermost
        .concat()
        .into_iter()
        .next()
        .filter(|it| own.as_ref().is_some_and(|own| own != it && thrown.contains(own)));
    // The host prints the same stack for each cause.
    let mut known = BTreeSet::new();
    let frames = frames.into_iter().filter(|frame| known.insert(frame.clone())).take(STACK_FRAMES);
    let place: Vec<_> = in_host.into_iter().chain(frames).collect();
    let mut rows = Vec::new();
    // The innermost entry of a line, and the lines after it up to the stack trace.
    let failure =
        r"(?m)^.*failed to (apply|import) loader entry (\S+) \(([^)\n]*)\): (.*(?:\n[ \t]*(?:[^a\s]|a[^t]).*){0,6})";
    for found in captures(failure, stderr) {
        let [step, id, name, detail] = found.as_slice() else { continue };
        if !detail.starts_with("loader entries failed") && !detail.contains("`failed to") {
            let state = if step == "import" { RowState::Unimported } else { RowState::Failed };
            let lines = detail.lines().take_while(|line| !line.contains("Error: ") || detail.starts_with(line));
            let error: Vec<_> = lines.map(|line| excerpt(line.trim(), LINE_CHARACTERS)).chain(place.clone()).collect();
            rows.push(row(id, name, state, error.join("\n"), Vec::new()));
        }
    }
    for found in captures(r"(?m)^\s*(\S+)(?: \(\S+\))?: pending \(waiting for services?: ([^)]*)\)", stderr) {
        let [name, missing] = found.as_slice() else { continue };
        rows.push(row(name, name, RowState::Pending, String::new(), missing.split(", ").map(str::to_owned).collect()));
    }
    let mut seen = BTreeSet::new();
    rows.retain(|row| seen.insert(row.id.clone()));
    rows
}

/// The package of the host's whose code threw the error, if the plugin's did not.
pub fn thrower(stack: &[Location]) -> Option<String> {
    let file = &stack.first().filter(|frame| !frame.file.contains("/profiles/"))?.file;
    first_capture(r"/node_modules/(@deepseek-ai/dsh[^/]*)/", file)
}

/// Whether the text has the system's word for having run out of space, memory, processes or descriptors.
pub fn names_a_shortage(text: &str) -> bool {
    pattern(r"\b(ENOSPC|EDQUOT|ENOMEM|ENFILE|EMFILE|EAGAIN)\b|No space left on device")(text)
}

/// Whether the text is what JavaScript, Node or Cordis says of a mistake in the code, and not of bad input.
pub fn is_programming_error(text: &str) -> bool {
    let mistakes = r"(?x)Cannot\ (read|set)\ propert(y|ies)\ |Cannot\ (destructure|assign\ to\ read\ only|convert\ undefined|add\ property)
        | Cannot\ find\ (module|package)\ '|Cannot\ use\ 'in'\ operator|\ before\ initialization|Assignment\ to\ constant
        | (^|:\ )[\w$.()\[\]?]+\ is\ not\ (a\ function|a\ constructor|defined|iterable)\b|require\ is\ not\ defined
        | Maximum\ call\ stack|Converting\ circular\ structure|serialize\ a\ BigInt|\ without\ inject
        | argument\ must\ be\ .*Received\ (undefined|null)|does\ not\ provide\ an\ export";
    pattern(mistakes)(text)
}

/// The package that Node says is not installed.
pub fn missing_import(text: &str) -> Option<String> {
    first_capture(r"Cannot find (?:module|package) '((?:@[^/']+/)?[^./'][^/']*)", text)
}

/// Whether the text is the host's for a program that is not installed.
pub fn names_a_missing_program(text: &str) -> bool {
    pattern(r"was not found on PATH|is not an executable file|\bspawn .* ENOENT")(text)
}

/// Whether the text says that a request found no model to answer it.
pub fn names_a_missing_model(text: &str) -> bool {
    pattern(r"(?i)adapter|provider|api.?key|credential|fetch failed|unknown model|ENOTFOUND|ECONNREFUSED")(text)
}

/// Whether the text says that a key or a login is lacking, or was refused.
pub fn names_a_missing_key(text: &str) -> bool {
    let names_key = pattern(r"(?i)api.?key|[\s_]key\b|token\b|credential|secret|password|密钥|令牌");
    let says_lack =
        pattern(r"(?i)missing|require|\bnot\b|\bno\b|must|need|invalid|empty|unset|\bset\b|expired|未|缺|需要|请|无效");
    let is_refusal = pattern(r"(?i)unauthori[sz]ed|not (logged|signed) in");
    !text.contains("Unexpected token") && (is_refusal(text) || (names_key(text) && says_lack(text)))
}

/// Whether the text says that a connection could not be made.
pub fn names_a_missing_network(text: &str) -> bool {
    pattern(r"fetch failed|Failed to fetch|\b(ENOTFOUND|EAI_AGAIN|ECONNREFUSED|ENETUNREACH)\b")(text)
}

/// Whether the text comes from building a native add-on.
pub fn names_a_toolchain(text: &str) -> bool {
    pattern(r"\bgyp\b|\bg?make(\[\d+\])?: |\b[cC][mM]ake\b|\b(g|c|clang)\+\+: ")(text)
}

/// The host's refusal of a plugin whose declared range excludes it.
pub fn incompatibility(output: &str) -> Option<String> {
    first_capture(r"(Plugin \S+ is incompatible with dsh \S+ requirements \{.*?\})", output)
}

/// The ranges in such a refusal, each once. That of a package named like a secret has been redacted.
pub fn declared_ranges(refusal: &str) -> BTreeSet<String> {
    captures(r#"":"([^"\[]+)""#, refusal).into_iter().flatten().collect()
}

/// The bundle that a warning of the host's says it has left out, and why.
pub fn skipped_bundle(warning: &str) -> Option<(String, String)> {
    let found = captures(r#"skipping profile bundle "([^"]+)": (?:Error: )?(.*)"#, warning);
    let [bundle, reason] = found.first()?.as_slice() else { return None };
    Some((bundle.clone(), reason.clone()))
}

/// The kind and the name of something that was registered twice. A route is named as the probe lists it.
pub fn taken_name(error: &str) -> Option<(TopicKind, String)> {
    let named = r#"(service|tool|command|route) "([^"]+)" (?:has been|is already) registered"#;
    if let Some([kind, name]) = captures(named, error).first().map(Vec::as_slice) {
        return Some((kind.parse().ok()?, name.clone()));
    }
    let found = captures(r#"duplicate (\w+) route "([^"]+)""#, error);
    let [table, path] = found.first()?.as_slice() else { return None };
    let suffix = match table.as_str() {
        "prefix" => "/*",
        "upgrade" => " (upgrade)",
        _ => "",
    };
    Some((TopicKind::Route, format!("{path}{suffix}")))
}

/// The row that a warning of the host's says a patch could not find.
pub fn missed_patch_target(warning: &str) -> Option<String> {
    first_capture(r#"entry "([^"]+)" not found"#, warning)
}
