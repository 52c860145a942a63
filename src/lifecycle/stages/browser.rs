//! The `browser` check: the web UI, loaded with the plugin's client.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::finding::{Code, Problem};
use crate::host::{Capability, LiveHost, Visit, Wanted};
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
    let can_look_inside = trial.supports("browser.faults", "looking inside the page", &[Capability::PageFaults]);
    if let Some(cause) = visit.page.as_ref().and_then(|page| page.faults_error.as_ref()).filter(|_| can_look_inside) {
        log.report(shown(Code::ProbeFailed.because(format!("the probe could not look inside the page: {cause}"))));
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
    let (control, what) = (&trial.control, format!("the {check} check"));
    let skip = format!("pass --skip {check}");
    if let Some(unproved) = control.unproved.problems(&what, &[Capability::Page]).pop() {
        let problem = Code::BrowserHostUi.because(excerpt(&unproved.message, QUOTED_CHARACTERS));
        return Err(problem.with_fix(format!("upgrade dsh-test, choose another host version, or {skip}")));
    }
    control.visit.as_ref().ok_or_else(|| {
        Code::BrowserNoUi
            .because(format!("{what} did not run: the profile {} has no web UI", control.profile))
            .with_fix(format!("use the web profile, or {skip}"))
    })
}
