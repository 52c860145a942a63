//! Shows a run while it is under way.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use console::Term;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::lines::{NAME_WIDTH, Painter, aligned, attempt_name};
use super::wording::decisive_stage;
use crate::report::{Event, Stage, StageId, StageStatus};
use crate::support::text::inline;

const FRAMES_PER_SECOND: u8 = 10;
const TICK: Duration = Duration::from_millis(100);

pub struct Progress {
    transcript: Transcript,
    stream: Term,
    spinners: Option<Spinners>,
}

impl Progress {
    /// `live` asks for spinners. Without it, or on a terminal that cannot draw them, there are only plain lines.
    pub fn new(live: bool, color: bool, stream: Term) -> Self {
        let target = ProgressDrawTarget::term(stream.clone(), FRAMES_PER_SECOND);
        let spinners = (live && !target.is_hidden())
            .then(|| Spinners { area: MultiProgress::with_draw_target(target), by_attempt: BTreeMap::new() });
        Self { transcript: Transcript::new(color), stream, spinners }
    }

    /// Write errors are dropped: a run must still clean up and report after its reader has gone.
    pub fn show(&mut self, event: &Event) {
        let text = self.transcript.record(event);
        let Some(spinners) = &mut self.spinners else {
            if let Some(text) = text {
                let _ = self.stream.write_line(&text);
            }
            return;
        };
        match event {
            Event::StageStarted { attempt, .. } => spinners.set(*attempt, self.transcript.doing(*attempt, "")),
            Event::Activity { attempt, text } => return spinners.set(*attempt, self.transcript.doing(*attempt, text)),
            Event::StageEnded { attempt, .. } | Event::AttemptEnded { attempt, .. } => spinners.stop(*attempt),
            Event::RunStarted { .. }
            | Event::MatrixStarted(_)
            | Event::Notice(_)
            | Event::TestEnded(_)
            | Event::Caution(_)
            | Event::ShellOpened { .. } => {}
        }
        if let Some(text) = text {
            spinners.print_above(&self.stream, &text);
        }
    }

    /// Clears the spinners. Later events are shown as plain lines.
    pub fn finish(&mut self) {
        if let Some(spinners) = self.spinners.take() {
            spinners.by_attempt.values().for_each(ProgressBar::finish_and_clear);
            let _ = spinners.area.clear();
        }
        let _ = self.stream.flush();
    }
}

struct Spinners {
    area: MultiProgress,
    by_attempt: BTreeMap<u32, ProgressBar>,
}

impl Spinners {
    fn set(&mut self, attempt: u32, (name, text): (String, String)) {
        let spinner = self.by_attempt.entry(attempt).or_insert_with(|| {
            let template = format!("  {{spinner}}     {{prefix:{NAME_WIDTH}}}  {{wide_msg}} {{elapsed}} ");
            let style = ProgressStyle::with_template(&template).unwrap_or_else(|_| ProgressStyle::default_spinner());
            self.area.add(ProgressBar::hidden().with_style(style))
        });
        spinner.set_prefix(name);
        spinner.set_message(inline(&text));
        spinner.enable_steady_tick(TICK);
    }

    /// indicatif's `println` pads lines instead of ending them, which spoils copying, and its `suspend` panics
    /// when the terminal is gone.
    fn print_above(&self, stream: &Term, text: &str) {
        self.by_attempt.values().for_each(ProgressBar::disable_steady_tick);
        let _ = self.area.clear();
        let _ = stream.write_line(text);
        self.by_attempt.values().for_each(|spinner| spinner.enable_steady_tick(TICK));
    }

    fn stop(&mut self, attempt: u32) {
        if let Some(spinner) = self.by_attempt.remove(&attempt) {
            spinner.finish_and_clear();
            self.area.remove(&spinner);
        }
    }
}

/// Decides what each event prints, and does no I/O.
pub(super) struct Transcript {
    painter: Painter,
    repeated: bool,
    /// A rehearsal has no use for half of the stages.
    is_rehearsal: bool,
    /// Of a matrix's attempts.
    names: BTreeMap<u32, String>,
    running: BTreeMap<u32, StageId>,
    ended: BTreeMap<u32, Vec<Stage>>,
    /// Each attempt gives the same ones.
    cautions: BTreeSet<String>,
}

impl Transcript {
    pub(super) fn new(color: bool) -> Self {
        Self {
            painter: Painter { color },
            repeated: false,
            is_rehearsal: false,
            names: BTreeMap::new(),
            running: BTreeMap::new(),
            ended: BTreeMap::new(),
            cautions: BTreeSet::new(),
        }
    }

    pub(super) fn record(&mut self, event: &Event) -> Option<String> {
        match event {
            Event::RunStarted { scenario, source, host, attempts, is_rehearsal } => {
                (self.repeated, self.is_rehearsal) = (*attempts > 1, *is_rehearsal);
                let verb = if *is_rehearsal { "Rehearsing" } else { "Testing" };
                Some(format!("{verb} {}", self.painter.heading(scenario, source, host, *attempts)))
            }
            Event::MatrixStarted(names) => {
                (self.repeated, self.names) = (true, (1..).zip(aligned(names.iter())).collect());
                None
            }
            Event::Notice(text) => Some(format!("note: {}", inline(text))),
            Event::Caution(text) => self.cautions.insert(text.clone()).then(|| self.painter.caution(text)),
            Event::ShellOpened { stage, places } => Some(self.painter.shell(*stage, places)),
            Event::StageStarted { attempt, stage } => {
                self.running.insert(*attempt, *stage);
                None
            }
            Event::Activity { attempt, text } => {
                let (name, text) = self.doing(*attempt, text);
                Some(self.painter.activity(&name, &text))
            }
            Event::TestEnded(test) => (!self.repeated).then(|| self.painter.test(test)),
            Event::StageEnded { attempt, stage, findings } => {
                self.running.remove(attempt);
                self.ended.entry(*attempt).or_default().push(stage.clone());
                let is_hidden = self.repeated || (self.is_rehearsal && stage.status == StageStatus::Skipped);
                (!is_hidden).then(|| self.painter.stage(stage, findings))
            }
            Event::AttemptEnded { attempt, verdict, duration_ms } => {
                let stages = self.ended.remove(attempt).unwrap_or_default();
                let cause = decisive_stage(&stages, *verdict);
                self.repeated.then(|| self.painter.attempt(&self.name(*attempt), *verdict, cause, *duration_ms))
            }
        }
    }

    /// The name and the text of a row about work in progress.
    fn doing(&self, attempt: u32, activity: &str) -> (String, String) {
        let stage = self.running.get(&attempt).map_or("", |stage| stage.as_str());
        if !self.repeated {
            return (stage.to_owned(), activity.to_owned());
        }
        let separator = if stage.is_empty() || activity.is_empty() { "" } else { ": " };
        (self.name(attempt), format!("{stage}{separator}{activity}"))
    }

    fn name(&self, attempt: u32) -> String {
        self.names.get(&attempt).cloned().unwrap_or_else(|| attempt_name(attempt))
    }
}

#[cfg(test)]
mod tests {
    use super::super::samples;
    use super::*;

    fn transcript(events: &[Event]) -> String {
        let mut transcript = Transcript::new(false);
        events.iter().filter_map(|event| transcript.record(event)).collect::<Vec<_>>().join("\n")
    }

    #[test]
    fn one_attempt_shows_each_stage() {
        let mut events = samples::events(&[samples::failed()], "building the host image");
        events.insert(1, Event::Caution("the plugin runs without a sandbox\nIt can read your files.".into()));
        insta::assert_snapshot!(transcript(&events), @r#"
        Testing notes (.) on DSH 0.1.0


          !!!!  CAUTION: the plugin runs without a sandbox
          !!!!  It can read your files.

          ...   install-dsh     building the host image
          ok    install-dsh     DSH 0.1.0                                           1.3s
          ok    register        2 tools                                             1.3s
          skip  update          no update source
          FAIL  uninstall       1 problem                                           1.3s
                error[residue.file]: ~/.dsh-notes/index.db, first seen during boot
                 |
                 = detail: 4 KiB, mode 644
                 = fix: if it is meant to stay, declare it:  expect: { keeps: ["~/.dsh-notes/**"] }
                 = evidence: evidence/files.json
          n/a   reboot          the host cannot restart                             1.3s
          warn  cleanup         no process is left                                  1.3s
                warning[residue.temporary]: /tmp/notes.lock is left
                 |
                 = fix: remove it once it has served
        "#);
    }

    #[test]
    fn several_attempts_show_a_line_each() {
        let attempts = [samples::passed(), samples::failed(), samples::host_fault()];
        insta::assert_snapshot!(transcript(&samples::events(&attempts, "building the host image")), @r"
        Testing notes (.) on DSH 0.1.0, 3 attempts

          ...   attempt 01      install-dsh: building the host image
          ok    attempt 01      passed                                              5.0s
          ...   attempt 02      install-dsh: building the host image
          FAIL  attempt 02      failed at uninstall: 1 file outlives the plugin     5.0s
          ...   attempt 03      install-dsh: building the host image
          FAIL  attempt 03      infrastructure error at install-dsh: the control failed  5.0s
        ");
    }

    #[cfg(unix)]
    #[test]
    fn a_closed_pipe_is_ignored() {
        for live in [false, true] {
            let (reader, writer) = std::io::pipe().unwrap();
            drop(reader);
            let stream = Term::read_write_pair(std::fs::File::open("/dev/null").unwrap(), writer);
            let mut progress = Progress::new(live, true, stream);
            samples::events(&[samples::failed()], "working").iter().for_each(|event| progress.show(event));
            progress.finish();
        }
    }
}
