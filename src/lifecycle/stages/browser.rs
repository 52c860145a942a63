//! The `browser` check: the web UI, loaded with the plugin's client.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::finding::{Code, Problem};
use crate::host::{LiveHost, Wanted};
use crate::lifecycle::checks;
use crate::lifecycle::plugin::Packed;
use crate::lifecycle::trial::Trial;
use crate::redact::excerpt;

const QUOTED_CHARACTERS: usize = 300;
const ELEMENT_WAIT_MS: u64 = 5000;
const TURN_STATUS: &str = "[role=status]";

pub async fn browse(trial: &Trial<'_>, plugin: &Packed, live: &LiveHost) -> Result<(), Problem> {
    let (log, site, wanted) = (trial.log, trial.site, &trial.scenario.browser);
    let Some(bare) = &trial.control.visit else {
        if *wanted != Default::default() || plugin.package.manifest.has_client() {
            let message = format!("the browser check did not run: the profile {} has no web UI", trial.control.profile);
            log.report(Code::BrowserNoUi.because(message));
        }
        return Ok(());
    };
    if let Some(cause) = bare.load_failure() {
        let message = format!("the browser check did not run: with no plugin installed, the web UI {cause}");
        log.report(Code::BrowserHostUi.because(excerpt(&message, QUOTED_CHARACTERS)));
        return Ok(());
    }
    let wait = |timeout_ms: Option<u64>| timeout_ms.unwrap_or(ELEMENT_WAIT_MS);
    let elements =
        wanted.expect.iter().map(|element| (element.selector.as_str(), element.text.clone(), element.timeout_ms));
    let smoke = wanted.smoke.iter().map(|smoke| (TURN_STATUS, Some(smoke.expected_text.clone()), smoke.timeout_ms));
    let elements: Vec<_> = elements
        .chain(smoke)
        .map(|(selector, text, limit)| Wanted { selector: selector.to_owned(), text, timeout_ms: wait(limit) })
        .collect();

    let mut exhausted = site.count(true).await?;
    let visit = live.visit(&trial.dsh(), &elements, &trial.scenario.network.allow).await?;
    // Chromium probes for routes of its own accord.
    exhausted.extend(site.count(false).await?);
    exhausted.into_iter().for_each(|problem| log.report(problem));
    for host in &visit.hosts {
        site.bench.traffic.note(host);
    }
    // A page that fails because the host has died is not the client's fault.
    live.tree().await?;

    let mut evidence = vec![trial.save("browser", &visit)];
    let screenshot = visit.page.as_ref().and_then(|page| BASE64_STANDARD.decode(&page.screenshot).ok());
    evidence.extend(screenshot.map(|png| trial.attempt.evidence.save_bytes("screenshot.png", &png)));
    let shown = |problem: Problem| problem.with_evidence(&evidence);
    if !log.check(
        "browser.load",
        "the web UI loads with the plugin's client",
        checks::page_problems(&visit, bare).into_iter().map(shown),
    ) {
        return Ok(());
    }
    let unknown_slots = checks::unknown_slots(&visit, bare);
    unknown_slots.iter().cloned().map(shown).for_each(|warning| log.report(warning));
    let found = visit.page.map(|page| page.texts).unwrap_or_default();
    for (index, (element, texts)) in elements.iter().zip(found).enumerate() {
        let absent = checks::absent_element(element, texts.as_deref(), &unknown_slots);
        if index < wanted.expect.len() {
            log.check(
                &format!("browser.element.{}", index + 1),
                format!("{} is on the page", element.selector),
                absent.map(shown),
            );
        } else {
            let elsewhere = wanted.smoke.iter().find_map(|smoke| smoke.path.as_ref().filter(|path| *path != "/"));
            let cause = elsewhere.map(|path| format!("only the page / is loaded, not {path}"));
            let unsupported = cause.or(absent.map(|absent| absent.message)).map(|cause| {
                Code::BrowserSmokeUnsupported.because(format!(
                    "browser.smoke cannot look for {:?}: {cause}",
                    element.text.as_deref().unwrap_or_default()
                ))
            });
            log.check("browser.smoke", "the status text is on the page", unsupported.map(shown));
        }
    }
    Ok(())
}
