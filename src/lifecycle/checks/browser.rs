//! The page, as a difference from the bare host's.

use std::collections::BTreeSet;

use crate::dsh::{Capability, Page, PageLoad, WantedElement};
use crate::lifecycle::checks::{Criteria, Judgement};
use crate::lifecycle::control::Control;
use crate::lifecycle::stages::Browsed;
use crate::sandbox::observe::mask_ids;
use crate::scenario::Check;
use crate::support::diagnostic::{Code, Diagnostic};
use crate::support::text::{excerpt, list, nearest};

const QUOTED_CHARACTERS: usize = 600;
const WORD_CHARACTERS: usize = 120;

/// The bare host's page, or why the named check has none to work with.
pub fn working_ui(control: &Control, check: Check) -> Result<&PageLoad, Diagnostic> {
    let (what, skip) = (format!("the {} check", check.as_str()), format!("pass --skip {}", check.as_str()));
    if control.lacks_browser {
        let problem = Code::SandboxMissingProgram.because(format!("{what} did not run: this machine has no Chromium"));
        return Err(problem.with_fix(format!(
            "install Google Chrome, or Chromium that is no snap (on Debian: sudo apt install chromium), or {skip}"
        )));
    }
    if let Some(unproved) = control.unproved.problems(&what, &[Capability::Page]).pop() {
        let problem = Code::BrowserHostUi.because(excerpt(&unproved.message, QUOTED_CHARACTERS / 2));
        return Err(problem.with_fix(format!("upgrade dsh-test, choose another host version, or {skip}")));
    }
    control.page.as_ref().ok_or_else(|| {
        Code::BrowserNoUi
            .because(format!("{what} did not run: the profile {} has no web UI", control.profile))
            .with_fix(format!("use the web profile, or {skip}"))
    })
}

pub fn page(Browsed { load, elements, .. }: &Browsed, criteria: &Criteria<'_>) -> Vec<Judgement> {
    let bare = match working_ui(criteria.control, Check::Browser) {
        Ok(bare) => bare,
        Err(problem) => return vec![Judgement::unplanned([problem])],
    };
    let problems = page_problems(load, bare);
    let has_loaded = !problems.iter().any(Diagnostic::is_error);
    let mut judgements = vec![Judgement::new("browser.load", "the web UI loads with the plugin's client", problems)];
    let Some(page) = load.page.as_ref().filter(|_| has_loaded) else { return judgements };

    let unproved = Judgement::unless_proved(
        criteria.control,
        "browser.faults",
        "looking inside the page",
        &[Capability::PageFaults],
    );
    let failed = page
        .faults_error
        .iter()
        .map(|cause| Code::ProbeFailed.because("the probe could not look inside the page").quoting(cause));
    let unknown_slots = unknown_slots(load, bare);
    judgements.extend([unproved.unwrap_or(Judgement::unplanned(failed)), Judgement::unplanned(unknown_slots.clone())]);

    judgements.push(super::tour::faults(load, bare, criteria));

    let wanted = &criteria.scenario.browser;
    for (index, (element, texts)) in elements.iter().zip(&page.texts).enumerate() {
        let absent = absent_element(element, texts.as_deref(), &unknown_slots);
        judgements.push(if index < wanted.expect.len() {
            let absent = absent.map(|absent| absent.at_key(format!("browser.expect[{index}].selector")));
            Judgement::new(
                format!("browser.element.{}", index + 1),
                format!("{} is on the page", element.selector),
                absent,
            )
        } else {
            let elsewhere = wanted.smoke.iter().find_map(|smoke| smoke.path.as_ref().filter(|path| *path != "/"));
            let cause = elsewhere.map(|path| format!("only the page / is loaded, not {path}"));
            let unsupported = cause.or(absent.map(|absent| absent.message)).map(|cause| {
                let text = element.text.as_deref().unwrap_or_default();
                Code::BrowserSmokeUnsupported
                    .because(format!("browser.smoke cannot look for {text:?}: {cause}"))
                    .at_key("browser.smoke")
            });
            Judgement::new("browser.smoke", "the status text is on the page", unsupported)
        });
    }
    judgements
}

pub fn page_problems(load: &PageLoad, bare: &PageLoad) -> Vec<Diagnostic> {
    let failed_fibers = load.page.iter().flat_map(|page| &page.failed_fibers);
    with_stacks(load_problems(load, bare), load.exceptions.iter().chain(&load.console_errors).chain(failed_fibers))
}

/// Gives each problem the stack of the page's message that it quotes.
pub(super) fn with_stacks<'a>(
    problems: Vec<Diagnostic>,
    messages: impl Iterator<Item = &'a String> + Clone,
) -> Vec<Diagnostic> {
    let with_stack = |problem: Diagnostic| {
        // A slot or a loader puts words of its own before those of the error.
        let words = |message: &str| {
            headline(message).rsplit("Error: ").next().unwrap_or_default().trim_end_matches('…').to_owned()
        };
        let quoted = messages.clone().find(|it| it.lines().count() > 1 && problem.message.contains(&words(it)));
        problem.with_stack(quoted.map_or("", String::as_str))
    };
    problems.into_iter().map(with_stack).collect()
}

pub(super) fn frozen() -> Diagnostic {
    Code::BrowserLoadFailed.because("the web UI stops responding").with_fix("look for a loop that never ends")
}

fn load_problems(load: &PageLoad, bare: &PageLoad) -> Vec<Diagnostic> {
    let (exceptions, logged) =
        (new_messages(&load.exceptions, &bare.exceptions), new_messages(&load.console_errors, &bare.console_errors));
    if let Some(cause) = load.load_failure() {
        return vec![failed_load(&cause, &exceptions, &logged)];
    }
    let blank = Page::default();
    let (page, bare) = (load.page.as_ref().unwrap_or(&blank), bare.page.as_ref().unwrap_or(&blank));
    let inactive = new_messages(&page.inactive_clients, &bare.inactive_clients);
    if !inactive.is_empty() {
        return vec![failed_load(&format!("loads without the client {}", list(inactive)), &exceptions, &logged)];
    }
    let broken = new_messages(&page.slot_errors, &bare.slot_errors);
    if let Some(problem) = slot_error(&broken, &exceptions, &logged) {
        return vec![problem];
    }
    let failed = &new_messages(&page.failed_fibers, &bare.failed_fibers) - &exceptions;
    let fibers = report(&load.hosts, Code::BrowserException, "a fiber inside the client failed with", &failed);
    [fibers, script_problems(&load.hosts, &exceptions, &(&logged - &failed))].concat()
}

pub(super) fn slot_error(
    slots: &BTreeSet<String>,
    exceptions: &BTreeSet<String>,
    logged: &BTreeSet<String>,
) -> Option<Diagnostic> {
    let crashes =
        logged.iter().filter_map(|line| Some(line.strip_prefix("slot entry crashed in ")?.split_once(": ")?.1));
    let cause =
        crashes.chain(exceptions.iter().chain(logged).map(String::as_str)).next().map(|cause| format!(": {cause}"));
    let message = format!("the slot {} failed to render{}", list(slots), cause.unwrap_or_default());
    (!slots.is_empty()).then(|| Code::BrowserSlotError.because(message))
}

/// `hosts` are the others that the page asked for.
pub(super) fn script_problems(
    hosts: &[String],
    exceptions: &BTreeSet<String>,
    logged: &BTreeSet<String>,
) -> Vec<Diagnostic> {
    let thrown = report(hosts, Code::BrowserException, "the page threw", exceptions);
    [thrown, report(hosts, Code::BrowserConsoleError, "the page logged", &(logged - exceptions))].concat()
}

/// A request that the sandbox blocked is the network observer's to report.
fn report(hosts: &[String], code: Code, verb: &str, texts: &BTreeSet<String>) -> Vec<Diagnostic> {
    let faults = texts.iter().filter(|text| hosts.is_empty() || !text.contains("Failed to fetch"));
    faults.map(|text| code.because(format!("{verb} {text}"))).collect()
}

/// A bundle that throws never registers, so the boot screen blames that, and only the exception says why.
fn failed_load(cause: &str, exceptions: &BTreeSet<String>, logged: &BTreeSet<String>) -> Diagnostic {
    // Newer hosts name every bundle that was fetched with this one.
    let words: Vec<_> = cause.split(' ').map(|word| excerpt(word, WORD_CHARACTERS)).collect();
    let mut lines = vec![excerpt(&format!("the web UI {}", words.join(" ")), QUOTED_CHARACTERS)];
    // Those hosts run a bundle again if it did not register, and then complain that it ran twice.
    let is_news = |line: &&String| {
        !cause.contains(line.trim_start_matches("Error: ").trim_end_matches('…'))
            && !line.contains("client-modules: duplicate factory registration")
    };
    let details: Vec<_> = exceptions.iter().chain(logged).filter(is_news).take(3).cloned().collect();
    if let Some(thrown) = exceptions.iter().find(is_news) {
        lines.insert(0, format!("the web UI does not load, because the client threw {thrown}"));
        return Code::BrowserLoadFailed
            .because(lines.join("\n"))
            .with_fix("correct the error; the bundle runs as a classic script, with no import or export statement");
    }
    lines.extend(details);
    let problem = Code::BrowserLoadFailed.because(lines.join("\n"));
    let page_says = |words| cause.contains(words) || logged.iter().any(|line| line.contains(words));
    if page_says("without registering") {
        problem.with_fix(
            "make the bundle call window.__ModuleLoader__.load({ id, factory }) with the package's name as id",
        )
    } else if page_says("missed the module table") {
        problem.with_fix("bundle that module into the client, or require only what this host serves")
    } else {
        problem
    }
}

/// Says what the client waits for in vain. The slot may be another plugin's, or another host's.
fn unknown_slots(load: &PageLoad, bare: &PageLoad) -> Vec<Diagnostic> {
    let (Some(page), Some(bare)) = (&load.page, &bare.page) else { return Vec::new() };
    let unknown = page.unknown_slots.iter().filter(|slot| !bare.unknown_slots.contains(slot));
    let problem = |slot: &String| {
        let hint = nearest(slot, &page.known_slots).map(|other| format!("; did you mean {other}?")).unwrap_or_default();
        Code::BrowserUnknownSlot
            .because(format!("the client waits for the slot {slot}, which this host does not have{hint}"))
    };
    unknown.map(problem).collect()
}

/// The first line of each message that the bare page does not have.
pub(super) fn new_messages(messages: &[String], bare: &[String]) -> BTreeSet<String> {
    let known: Vec<_> = bare.iter().map(|message| mask_ids(&headline(message)).into_owned()).collect();
    messages
        .iter()
        .map(|message| headline(message))
        .filter(|line| !known.iter().any(|known| *known == mask_ids(line)))
        .collect()
}

fn headline(message: &str) -> String {
    excerpt(message.lines().next().unwrap_or_default(), QUOTED_CHARACTERS)
}

/// `texts` are those of the selector's matches, and absent if it is not valid.
fn absent_element(
    WantedElement { selector, text, .. }: &WantedElement,
    texts: Option<&[String]>,
    unknown_slots: &[Diagnostic],
) -> Option<Diagnostic> {
    let wanted = text.as_deref().unwrap_or_default();
    let message = match texts {
        None => format!("{selector} is not a valid CSS selector"),
        Some([]) => {
            let cause = unknown_slots.first().map(|slot| format!(": {}", slot.message));
            format!("nothing on the page matches {selector}{}", cause.unwrap_or_default())
        }
        Some(texts) if texts.iter().any(|found| found.contains(wanted)) => return None,
        Some(texts) => format!(
            "{selector} does not contain {wanted:?}, but {}",
            list(texts.iter().map(|found| format!("{:?}", excerpt(found, 100))))
        ),
    };
    let expected = text.as_ref().map_or(selector.clone(), |text| format!("{selector} with {text:?}"));
    let actual =
        texts.and_then(<[_]>::first).map_or("no such element".to_owned(), |found| format!("{:?}", excerpt(found, 100)));
    Some(Code::BrowserElementMissing.because(message).with_values(expected, actual))
}
