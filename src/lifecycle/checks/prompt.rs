//! What the plugin does to the requests that the model gets.

use super::Criteria;
use super::exercises::broken_turn;
use crate::dsh::{ModelRequest, Tool, Turn};
use crate::lifecycle::stages::{Braced, InPresets, Prompted};
use crate::support::diagnostic::{Code, Diagnostic};
use crate::support::text::excerpt;

const OBJECT_TEXT: &str = "[object Object]";
/// How much is quoted on each side of a place in a prompt.
const CONTEXT_CHARACTERS: usize = 50;

pub fn later_turns(Prompted { turns, other, .. }: &Prompted, _: &Criteria<'_>) -> Vec<Diagnostic> {
    let later = turns.iter().find_map(broken_turn).map(|problem| problem.when("later in a session"));
    Vec::from_iter(later.or_else(|| Some(broken_turn(other)?.when("in a second session"))))
}

pub fn braces(Braced(turns): &Braced, _: &Criteria<'_>) -> Vec<Diagnostic> {
    let failure = turns.iter().find_map(broken_turn);
    Vec::from_iter(failure.map(|it| it.when("once the user has written {{…}}").recoded(Code::PromptBraces)))
}

pub fn presets(InPresets(turns): &InPresets, _: &Criteria<'_>) -> Vec<Diagnostic> {
    let failure = |(preset, turn): &(String, Turn)| Some(broken_turn(turn)?.when(&format!("in the preset {preset}")));
    turns.iter().filter_map(failure).map(|problem| problem.recoded(Code::PromptPreset)).collect()
}

pub fn unstable(Prompted { turns, .. }: &Prompted, _: &Criteria<'_>) -> Vec<Diagnostic> {
    let requests: Vec<_> = turns.iter().filter_map(|turn| turn.sent.first()).collect();
    let [first, second, third] = requests.as_slice() else { return Vec::new() };
    Vec::from_iter(change(first, second).and(change(second, third)).map(|it| Code::PromptUnstable.because(it)))
}

/// Says which part differs, at what cost, and how.
fn change(old: &ModelRequest, new: &ModelRequest) -> Option<String> {
    const DEFEATS: &str = "which defeats the provider's prefix cache";
    const REPEATS: &str = "so the host sends all of it once more, past the provider's prefix cache";
    let parts = [("the system prompt", DEFEATS), ("the system prompt", REPEATS), ("the list of tools", DEFEATS)];
    let texts = old.fixed_parts().into_iter().zip(new.fixed_parts());
    let ((what, cost), (old, new)) = parts.into_iter().zip(texts).find(|(_, (old, new))| old != new)?;
    let at = old.chars().zip(new.chars()).take_while(|(old, new)| old == new).map(|(it, _)| it.len_utf8()).sum();
    Some(format!("{what} changes at every turn, {cost}\nwas: {}\nnow: {}", around(&old, at), around(&new, at)))
}

pub fn mixed_sessions(Prompted { turns, other, .. }: &Prompted, _: &Criteria<'_>) -> Vec<Diagnostic> {
    let quote = |turn: &Turn, foreign: &Turn| {
        turn.sent.iter().map(ModelRequest::text).find_map(|text| Some(around(&text, text.find(&foreign.mark)?)))
    };
    let found = turns.iter().find_map(|turn| quote(other, turn).or_else(|| quote(turn, other)));
    let message = |quoted| format!("the model is sent what the user said in another session\n{quoted}");
    Vec::from_iter(found.map(|quoted| Code::PromptMixed.because(message(quoted))))
}

pub fn object_text(Prompted { turns, .. }: &Prompted, _: &Criteria<'_>) -> Vec<Diagnostic> {
    let mut requests = turns.iter().flat_map(|turn| &turn.sent);
    Vec::from_iter(requests.find_map(|request| object_text_in("a request", &request.text())))
}

/// `place` says what holds the text, such as "a request".
pub fn object_text_in(place: &str, text: &str) -> Option<Diagnostic> {
    let quoted = around(text, text.find(OBJECT_TEXT)?);
    Some(Code::PromptObject.because(format!("the model is sent {OBJECT_TEXT} in {place}\n{quoted}")))
}

/// Whether a preset that puts the tools' text in the prompt could read some of it as a variable.
pub fn has_braces<'a>(mut tools: impl Iterator<Item = &'a Tool>) -> bool {
    // JSON's own syntax never opens two braces in a row.
    tools.any(|tool| [&tool.description, &tool.parameters].iter().any(|it| it.to_string().contains("{{")))
}

/// The text on both sides of a byte. It starts at a word, so that no secret loses the start by which it is known.
fn around(text: &str, at: usize) -> String {
    let before = text.get(..at).unwrap_or_default();
    let earliest = before.char_indices().rev().nth(CONTEXT_CHARACTERS).map(|(index, _)| index);
    let word = |from: usize| before.get(from..)?.find([' ', '\n', '"']).map(|offset| from + offset + 1);
    let start = earliest.map_or(0, |from| word(from).unwrap_or(0));
    excerpt(text.get(start..).unwrap_or_default(), 2 * CONTEXT_CHARACTERS).replace('\n', " ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_system_prompt_that_the_host_adds_to_the_history_counts_too() {
        let sent = |later: &[&str]| ModelRequest {
            system: "at 1".into(),
            messages: later.iter().map(|text| json!({ "role": "system", "content": [{ "text": text }] })).collect(),
            tools: Vec::new(),
        };
        assert!(change(&sent(&[]), &sent(&["at 2"])).unwrap().ends_with("was: at 1\nnow: at 2"));
        assert_eq!(change(&sent(&["at 2"]), &sent(&["at 2"])), None);
    }
}
