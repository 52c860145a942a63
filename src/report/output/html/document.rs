//! The frame of every page: one file, with no script and nothing to load.

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use super::parts::line;

const STYLE: &str = include_str!("style.css");

/// Each section has an id, a title and, unless it is left out, a body.
pub fn document<const N: usize>(title: &str, header: &Markup, sections: [(&str, &str, Option<Markup>); N]) -> String {
    let sections: Vec<_> = sections.into_iter().filter_map(|(id, title, body)| Some((id, title, body?))).collect();
    // A browser hashes the style with its line ends made LF, whatever the checkout had.
    let style = STYLE.replace('\r', "");
    let policy = format!(
        "default-src 'none'; style-src 'sha256-{}'; img-src data:; base-uri 'none'; form-action 'none'",
        BASE64_STANDARD.encode(Sha256::digest(&style))
    );
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (line(title)) " · dsh-test" }
                link rel="icon" href="data:,";
                style { (PreEscaped(style)) }
            }
            body {
                (header)
                nav aria-label="Sections" { @for (id, title, _) in &sections { a href={ "#" (id) } { (title) } } }
                main { @for (id, title, body) in &sections { section id=(id) { h2 { (title) } (body) } } }
            }
        }
    };
    page.into_string() + "\n"
}
