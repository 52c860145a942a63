//! The page, as a difference from the bare host's.

use std::collections::BTreeSet;

use super::wording::list;
use crate::finding::{Code, Problem};
use crate::host::{Visit, Wanted};
use crate::observe::mask_ids;
use crate::redact::excerpt;

const QUOTED_CHARACTERS: usize = 600;

pub fn page_problems(visit: &Visit, bare: &Visit) -> Vec<Problem> {
    let (exceptions, logged) =
        (new_messages(&visit.exceptions, &bare.exceptions), new_messages(&visit.console_errors, &bare.console_errors));
    let with_detail = |message: String| {
        let detail: String = exceptions.iter().chain(&logged).take(3).map(|line| format!("\n{line}")).collect();
        excerpt(&message, QUOTED_CHARACTERS) + &detail
    };
    if let Some(cause) = visit.load_failure() {
        return vec![Code::BrowserLoadFailed.because(with_detail(format!("the web UI {cause}")))];
    }
    let slots = |visit: &Visit| visit.page.iter().flat_map(|page| page.slot_errors.clone()).collect::<BTreeSet<_>>();
    let broken = &slots(visit) - &slots(bare);
    if !broken.is_empty() {
        return vec![
            Code::BrowserSlotError.because(with_detail(format!("the slot {} failed to render", list(broken)))),
        ];
    }
    // A request that the sandbox blocked is the network observer's to report.
    let is_blocked = |text: &String| !visit.hosts.is_empty() && text.contains("Failed to fetch");
    let thrown = exceptions
        .iter()
        .filter(|text| !is_blocked(text))
        .map(|text| Code::BrowserException.because(format!("the page threw {text}")));
    let logged = logged
        .iter()
        .filter(|text| !is_blocked(text))
        .map(|text| Code::BrowserConsoleError.because(format!("the page logged {text}")));
    thrown.chain(logged).collect()
}

/// The first line of each message that the bare page does not have.
fn new_messages(messages: &[String], bare: &[String]) -> BTreeSet<String> {
    let headline = |message: &String| excerpt(message.lines().next().unwrap_or_default(), QUOTED_CHARACTERS);
    let known: Vec<_> = bare.iter().map(|message| mask_ids(&headline(message)).into_owned()).collect();
    messages.iter().map(headline).filter(|line| !known.iter().any(|known| *known == mask_ids(line))).collect()
}

/// `texts` are those of the selector's matches, and absent if it is not valid.
pub fn absent_element(Wanted { selector, text, .. }: &Wanted, texts: Option<&[String]>) -> Option<Problem> {
    let wanted = text.as_deref().unwrap_or_default();
    let message = match texts {
        None => format!("{selector} is not a valid CSS selector"),
        Some([]) => format!("nothing on the page matches {selector}"),
        Some(texts) if texts.iter().any(|found| found.contains(wanted)) => return None,
        Some(texts) => format!(
            "{selector} does not contain {wanted:?}, but {}",
            list(texts.iter().map(|found| format!("{:?}", excerpt(found, 100))))
        ),
    };
    Some(Code::BrowserElementMissing.because(message))
}
