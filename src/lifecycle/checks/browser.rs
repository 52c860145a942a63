//! The page, as a difference from the bare host's.

use std::collections::BTreeSet;

use super::wording::{list, nearest};
use crate::finding::{Code, Problem};
use crate::host::{Page, Visit, Wanted};
use crate::observe::mask_ids;
use crate::redact::excerpt;

const QUOTED_CHARACTERS: usize = 600;
const WORD_CHARACTERS: usize = 120;

pub fn page_problems(visit: &Visit, bare: &Visit) -> Vec<Problem> {
    let (exceptions, logged) =
        (new_messages(&visit.exceptions, &bare.exceptions), new_messages(&visit.console_errors, &bare.console_errors));
    let details = || exceptions.iter().chain(&logged);
    if let Some(cause) = visit.load_failure() {
        return vec![failed_load(&cause, &exceptions, &logged)];
    }
    let blank = Page::default();
    let (page, bare) = (visit.page.as_ref().unwrap_or(&blank), bare.page.as_ref().unwrap_or(&blank));
    let inactive = new_messages(&page.inactive_clients, &bare.inactive_clients);
    if !inactive.is_empty() {
        return vec![failed_load(&format!("loads without the client {}", list(inactive)), &exceptions, &logged)];
    }
    let broken = new_messages(&page.slot_errors, &bare.slot_errors);
    if !broken.is_empty() {
        let crashes =
            logged.iter().filter_map(|line| Some(line.strip_prefix("slot entry crashed in ")?.split_once(": ")?.1));
        let cause = crashes.chain(details().map(String::as_str)).next().map(|cause| format!(": {cause}"));
        let message = format!("the slot {} failed to render{}", list(broken), cause.unwrap_or_default());
        return vec![Code::BrowserSlotError.because(message)];
    }
    // A request that the sandbox blocked is the network observer's to report.
    let is_fault = |text: &&String| visit.hosts.is_empty() || !text.contains("Failed to fetch");
    let failed = &new_messages(&page.failed_fibers, &bare.failed_fibers) - &exceptions;
    let report = |code: Code, verb: &str, texts: &BTreeSet<String>| -> Vec<Problem> {
        texts.iter().filter(is_fault).map(|text| code.because(format!("{verb} {text}"))).collect()
    };
    [
        report(Code::BrowserException, "the page threw", &exceptions),
        report(Code::BrowserException, "a fiber inside the client failed with", &failed),
        report(Code::BrowserConsoleError, "the page logged", &(&(&logged - &exceptions) - &failed)),
    ]
    .concat()
}

/// A bundle that throws never registers, so the boot screen blames that, and only the exception says why.
fn failed_load(cause: &str, exceptions: &BTreeSet<String>, logged: &BTreeSet<String>) -> Problem {
    // Newer hosts name every bundle that was fetched with this one.
    let words: Vec<_> = cause.split(' ').map(|word| excerpt(word, WORD_CHARACTERS)).collect();
    let mut lines = vec![excerpt(&format!("the web UI {}", words.join(" ")), QUOTED_CHARACTERS)];
    // They also run a bundle again that did not register, and then complain that it ran twice.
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
    let message = lines.join("\n");
    let problem = Code::BrowserLoadFailed.because(&message);
    if message.contains("without registering") {
        problem.with_fix(
            "make the bundle call window.__ModuleLoader__.load({ id, factory }) with the package's name as id",
        )
    } else if message.contains("missed the module table") {
        problem.with_fix("bundle that module into the client, or require only what this host serves")
    } else {
        problem
    }
}

/// Says what the client waits for in vain. The slot may be another plugin's, or another host's.
pub fn unknown_slots(visit: &Visit, bare: &Visit) -> Vec<Problem> {
    let (Some(page), Some(bare)) = (&visit.page, &bare.page) else { return Vec::new() };
    let unknown = page.unknown_slots.iter().filter(|slot| !bare.unknown_slots.contains(slot));
    let problem = |slot: &String| {
        let hint = nearest(slot, &page.known_slots).map(|other| format!("; did you mean {other}?")).unwrap_or_default();
        Code::BrowserUnknownSlot
            .because(format!("the client waits for the slot {slot}, which this host does not have{hint}"))
    };
    unknown.map(problem).collect()
}

/// The first line of each message that the bare page does not have.
fn new_messages(messages: &[String], bare: &[String]) -> BTreeSet<String> {
    let headline = |message: &String| excerpt(message.lines().next().unwrap_or_default(), QUOTED_CHARACTERS);
    let known: Vec<_> = bare.iter().map(|message| mask_ids(&headline(message)).into_owned()).collect();
    messages.iter().map(headline).filter(|line| !known.iter().any(|known| *known == mask_ids(line))).collect()
}

/// `texts` are those of the selector's matches, and absent if it is not valid.
pub fn absent_element(
    Wanted { selector, text, .. }: &Wanted,
    texts: Option<&[String]>,
    unknown_slots: &[Problem],
) -> Option<Problem> {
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
    Some(Code::BrowserElementMissing.because(message))
}
