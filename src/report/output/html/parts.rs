//! Small pieces of the page. `maud` escapes markup; these also show controls as text, and bound what a plugin can add.

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{Markup, html};

use crate::report::evidence::exhibits::{Exhibit, Exhibits};
use crate::report::output::markup::relative_url;
use crate::report::{AssertionStatus, StageStatus};
use crate::support::diagnostic::{Severity, Verdict};
use crate::support::text::{excerpt, sanitise};

/// The longest list or table.
pub const ITEMS_SHOWN: usize = 200;
const LINE_CHARACTERS: usize = 600;
const BLOCK_CHARACTERS: usize = 4000;
const LINKS_SHOWN: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Good,
    Bad,
    Doubtful,
    Quiet,
}

impl Tone {
    pub fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Bad => "bad",
            Self::Doubtful => "doubtful",
            Self::Quiet => "quiet",
        }
    }

    /// A symbol, so that colour is never the only sign.
    pub fn mark(self, label: &str) -> Markup {
        let symbol = match self {
            Self::Good => "✓",
            Self::Bad => "✕",
            Self::Doubtful => "!",
            Self::Quiet => "–",
        };
        html! { span.mark.(self.class()) role="img" aria-label=(label) title=(label) { (symbol) } }
    }

    pub fn badge(self, label: &str) -> Markup {
        html! { span.badge.(self.class()) { (line(label)) } }
    }
}

impl From<Verdict> for Tone {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Passed => Self::Good,
            Verdict::Failed | Verdict::Invalid | Verdict::InfrastructureError => Self::Bad,
            Verdict::Flaky | Verdict::Unsupported => Self::Doubtful,
        }
    }
}

impl From<Severity> for Tone {
    fn from(severity: Severity) -> Self {
        if severity == Severity::Error { Self::Bad } else { Self::Doubtful }
    }
}

impl From<StageStatus> for Tone {
    fn from(status: StageStatus) -> Self {
        match status {
            StageStatus::Passed => Self::Good,
            StageStatus::Failed => Self::Bad,
            StageStatus::Unsupported => Self::Doubtful,
            StageStatus::Skipped => Self::Quiet,
        }
    }
}

pub fn assertion_mark(status: AssertionStatus) -> Markup {
    match status {
        AssertionStatus::Passed => Tone::Good.mark("passed"),
        AssertionStatus::Failed => Tone::Bad.mark("failed"),
        AssertionStatus::Unsupported => Tone::Doubtful.mark("unsupported"),
    }
}

pub fn line(text: &str) -> String {
    sanitise(&excerpt(text, LINE_CHARACTERS))
}

pub fn code(text: &str) -> Markup {
    html! { code { (line(text)) } }
}

pub fn block(text: &str) -> Markup {
    html! { pre { code { (sanitise(&excerpt(text, BLOCK_CHARACTERS))) } } }
}

/// A sentence, with what it quotes in backticks as code.
pub fn prose(text: &str) -> Markup {
    let text = line(text);
    let is_paired = text.matches('`').count().is_multiple_of(2) && !text.contains("``");
    html! {
        @if is_paired {
            @for (index, part) in text.split('`').enumerate() {
                @if index % 2 == 1 { code { (part) } } @else { (part) }
            }
        } @else { (text) }
    }
}

pub fn codes(names: &[String]) -> Markup {
    html! {
        @for name in names.iter().take(ITEMS_SHOWN) { (code(name)) " " }
        @if names.len() > ITEMS_SHOWN { "and " (names.len() - ITEMS_SHOWN) " more" }
    }
}

/// A link to a file in the run directory. A path that leads anywhere else is only named.
pub fn file_link(path: &str) -> Markup {
    html! { @if let Some(url) = relative_url(path) { a.file href=(url) { (line(path)) } } @else { (code(path)) } }
}

/// Links into the page where it holds the file, since those work wherever the page is copied.
pub fn evidence_links(label: &str, paths: &[String], exhibits: &Exhibits) -> Markup {
    let paths: Vec<_> = paths.iter().filter(|path| !exhibits.empty_logs.contains(path)).collect();
    html! {
        @if !paths.is_empty() {
            p.links {
                span { (label) } " "
                @for path in paths.iter().take(LINKS_SHOWN) {
                    @if let Some(id) = anchor(path, exhibits) {
                        a.file href={ "#" (id) } { (line(path)) }
                    } @else { (file_link(path)) }
                    " "
                }
                @if paths.len() > LINKS_SHOWN { "and " (paths.len() - LINKS_SHOWN) " more" }
            }
        }
    }
}

fn anchor(path: &str, exhibits: &Exhibits) -> Option<String> {
    fn holds<T>(exhibit: &Exhibit<T>, path: &str) -> bool {
        exhibit.path == path && exhibit.content.is_some()
    }
    let sections = [
        ("files", exhibits.files.iter().any(|it| holds(it, path))),
        ("processes", exhibits.stops.iter().any(|it| holds(it, path))),
        ("network", exhibits.network.iter().any(|it| holds(it, path))),
    ];
    let section = sections.into_iter().find_map(|(id, is_there)| is_there.then(|| id.to_owned()));
    let screenshot = exhibits.screenshots.iter().position(|it| holds(it, path)).map(screenshot_id);
    section.or(screenshot).or_else(|| exhibits.logs.iter().position(|log| holds(log, path)).map(log_id))
}

pub fn picture(Exhibit { path, content }: &Exhibit<Vec<u8>>) -> Markup {
    let Some(bytes) = content else { return not_embedded(path) };
    html! {
        figure {
            img alt="The web UI with the plugin installed" src={ "data:image/png;base64," (BASE64_STANDARD.encode(bytes)) };
            figcaption.note { (file_link(path)) }
        }
    }
}

pub fn screenshot_id(index: usize) -> String {
    format!("screenshot-{}", index + 1)
}

pub fn log_id(index: usize) -> String {
    format!("log-{}", index + 1)
}

pub fn not_embedded(path: &str) -> Markup {
    html! { p.note { "Too large for this page, or unreadable. See " (file_link(path)) "." } }
}

pub fn more_in(hidden: usize, path: &str) -> Markup {
    html! { @if hidden > 0 { p.note { "And " (hidden) " more. See " (file_link(path)) "." } } }
}

pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [Markup; N]>) -> Markup {
    html! {
        table.listing {
            thead { tr { @for title in header { th scope="col" { (title) } } } }
            tbody { @for row in rows.into_iter().take(ITEMS_SHOWN) { tr { @for cell in row { td { (cell) } } } } }
        }
    }
}
