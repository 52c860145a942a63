//! A run's events, as a number that only rises and a line of text.

use std::collections::{BTreeMap, BTreeSet};

use strum::IntoEnumIterator;

use crate::report::{Event, StageId};
use crate::support::text::{escape_controls, excerpt};

const MESSAGE_CHARS: usize = 200;

#[derive(Debug)]
pub struct Update {
    /// The whole part counts the stages that have ended.
    pub progress: f64,
    pub total: Option<f64>,
    pub message: String,
}

#[derive(Default)]
pub struct Steps {
    attempts: u32,
    /// Of a matrix's attempts.
    names: BTreeMap<u32, String>,
    /// A set, since an attempt that moves to the web profile goes through its stages again.
    ended: BTreeSet<(u32, StageId)>,
    updates_since_ended: u32,
    message: String,
}

impl Steps {
    pub fn record(&mut self, event: &Event) -> Option<Update> {
        let (attempt, text) = match event {
            Event::RunStarted { attempts, .. } => {
                self.attempts = *attempts;
                return None;
            }
            Event::MatrixStarted(names) => {
                self.attempts = u32::try_from(names.len()).unwrap_or(u32::MAX);
                self.names = (1..).zip(names.iter().cloned()).collect();
                return None;
            }
            Event::StageEnded { attempt, stage, .. } => {
                if self.ended.insert((*attempt, stage.id)) {
                    self.updates_since_ended = 0;
                }
                return None;
            }
            Event::StageStarted { attempt, stage } => (attempt, stage.as_str()),
            Event::Activity { attempt, text } => (attempt, text.as_str()),
            _ => return None,
        };
        let prefix = match self.names.get(attempt) {
            Some(name) => format!("{name}: "),
            None if self.attempts > 1 => format!("attempt {attempt}: "),
            None => String::new(),
        };
        self.message = prefix + &excerpt(&escape_controls(text), MESSAGE_CHARS);
        self.still_working()
    }

    /// For a client that gives up on a silent call. There is nothing to say once every stage has ended.
    pub fn still_working(&mut self) -> Option<Update> {
        let total = (self.attempts > 0).then(|| f64::from(self.attempts) * StageId::iter().len() as f64);
        let count = f64::from(self.updates_since_ended);
        let progress = self.ended.len() as f64 + count / (count + 1.0);
        self.updates_since_ended = self.updates_since_ended.saturating_add(1);
        let message = if self.message.is_empty() { "waiting to start" } else { &self.message }.to_owned();
        total.is_none_or(|total| progress <= total).then_some(Update { progress, total, message })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::output::samples;

    #[test]
    fn progress_rises_through_silence_and_repeated_stages() {
        let events = samples::events(&[samples::passed(), samples::failed()], "building\nthe image");
        let mut steps = Steps::default();
        let mut updates = Vec::from_iter(steps.still_working());
        for event in events.iter().chain(&events) {
            updates.extend(steps.record(event));
            updates.extend(steps.still_working());
        }
        assert!(updates.is_sorted_by(|earlier, later| earlier.progress < later.progress), "{updates:#?}");
        assert_eq!((updates[0].message.as_str(), updates[0].total), ("waiting to start", None));
        assert!(updates[1..].iter().all(|update| update.total == Some(26.0) && update.progress < 26.0));
        assert!(updates.iter().any(|update| update.message == r"attempt 2: building\nthe image"), "{updates:#?}");
    }
}
