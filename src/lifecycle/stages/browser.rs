//! The web UI, loaded in Chromium.

use serde::Serialize;

use crate::dsh::{Itinerary, LiveHost, PageLoad, WantedElement};
use crate::lifecycle::testbed::Testbed;
use crate::scenario::Browser;
use crate::support::diagnostic::Diagnostic;

const ELEMENT_WAIT_MS: u64 = 5000;
const TURN_STATUS: &str = "[role=status]";

#[derive(Serialize)]
pub struct Browsed {
    pub load: PageLoad,
    /// Those of `browser.expect`, and then that of `browser.smoke`.
    pub elements: Vec<WantedElement>,
}

/// `allow` is the scenario's `network.allow`. With a `witness`, faults that bear that mark are planted in the page.
pub async fn browse(
    bed: &mut Testbed,
    live: &LiveHost,
    wanted: &Browser,
    tour: Itinerary,
    allow: &[String],
    witness: Option<&str>,
) -> Result<Browsed, Diagnostic> {
    let expected = wanted.expect.iter().map(|it| (it.selector.as_str(), it.text.clone(), it.timeout_ms));
    let smoke = wanted.smoke.iter().map(|it| (TURN_STATUS, Some(it.expected_text.clone()), it.timeout_ms));
    let element = |(selector, text, limit): (&str, _, Option<u64>)| WantedElement {
        selector: selector.to_owned(),
        text,
        timeout_ms: limit.unwrap_or(ELEMENT_WAIT_MS),
    };
    let elements: Vec<_> = expected.chain(smoke).map(element).collect();
    let load = bed.in_browser(async |dsh| live.load_page(dsh, &elements, tour, allow, witness).await).await?;
    for host in &load.hosts {
        bed.sandbox.traffic.note(host);
    }
    // A page that fails because the host has died is not the client's fault.
    live.tree().await?;
    Ok(Browsed { load, elements })
}
