//! The `browser` check: the web UI, loaded with the plugin's client.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::finding::{Code, Problem};
use crate::host::{LiveHost, Visit, Wanted};
use crate::lifecycle::checks;
use crate::lifecycle::plugin::Packed;
use crate::lifecycle::trial::Trial;
use crate::redact::excerpt;

const QUOTED_CHARACTERS: usize = 300;
const ELEMENT_WAIT_MS: u64 = 5000;
const TURN_STATUS: &str = "[role=status]";

pub async fn browse(trial: &Trial<'_>, plugin: &Packed, live: &LiveHost) -> Result<(), Problem> {
    let (log, site, wanted) = (trial.log, trial.site, &trial.scenario.browser);
    if trial.control.visit.is_none() && *wanted == Default::default() && !plugin.package.manifest.has_client() {
        return Ok(());
    }
    let Ok(bare) = working_ui(trial, "browser").map_err(|problem| log.report(problem)) else { return Ok(()) };
    let wait = |timeout_ms: Option<u64>| timeout_ms.unwrap_or(ELEMENT_WAIT_MS);
    let elements =
        wanted.expect.iter().map(|element| (element.selector.as_str(), element.text.clone(), element.timeout_ms));
    let smoke = wanted.smoke.iter().map(|smoke| (TURN_STATUS, Some(smoke.expected_text.clone()), smoke.timeout_ms));
    let elements: Vec<_> = elements
        .chain(smoke)
        .map(|(selector, text, limit)| Wanted { selector: selector.to_owned(), text, timeout_ms: wait(limit) })
        .collect();

    let visit = trial.in_browser(live.visit(&trial.dsh(), &elements, &trial.scenario.network.allow)).await?;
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

/// The bare host's page, or why the named check has none to work with.
pub fn working_ui<'a>(trial: &'a Trial<'_>, check: &str) -> Result<&'a Visit, Problem> {
    let problem = match trial.control.visit.as_ref().map(|bare| (bare, bare.load_failure())) {
        Some((bare, None)) => return Ok(bare),
        Some((_, Some(cause))) => Code::BrowserHostUi.because(format!("with no plugin installed, the web UI {cause}")),
        None => Code::BrowserNoUi.because(format!("the profile {} has no web UI", trial.control.profile)),
    };
    let message = excerpt(&format!("the {check} check did not run: {}", problem.message), QUOTED_CHARACTERS);
    Err(Problem { message, fix: problem.fix.replace("--skip browser", &format!("--skip {check}")), ..problem })
}
