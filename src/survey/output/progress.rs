//! Shows a survey while it is under way: a line for each result, above a bar.

use console::Term;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::report::output::lines::{Painter, Tone};
use crate::report::output::wording::{duration, verdict_name};
use crate::support::text::{inline, plain_lines};
use crate::survey::Record;

const FRAMES_PER_SECOND: u8 = 10;
const TEMPLATE: &str = "{bar:24} {pos}/{len}  {elapsed}, {prefix}  {wide_msg}";

pub struct Progress {
    stream: Term,
    painter: Painter,
    area: MultiProgress,
    bar: ProgressBar,
    /// Results of an earlier start, which say nothing of this one's pace.
    kept: u64,
}

impl Progress {
    /// Without `live` there is no bar.
    pub fn new(live: bool, color: bool, stream: Term, kept: usize, total: usize) -> Self {
        let target = if live {
            ProgressDrawTarget::term(stream.clone(), FRAMES_PER_SECOND)
        } else {
            ProgressDrawTarget::hidden()
        };
        let area = MultiProgress::with_draw_target(target);
        let style = ProgressStyle::with_template(TEMPLATE).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::hidden().with_style(style).with_position(kept as u64).with_prefix("starting");
        bar.set_length(total as u64);
        Self { stream, painter: Painter { color }, bar: area.add(bar), area, kept: kept as u64 }
    }

    /// What a slow step is doing, such as building a host.
    pub fn activity(&self, text: &str) {
        self.bar.set_message(inline(text));
    }

    pub fn tick(&self) {
        self.bar.tick();
    }

    pub fn result(&self, record: &Record) {
        let (done, total) = (self.bar.position() + 1, self.bar.length().unwrap_or(0));
        let verdict = self.painter.paint(Tone::of(record.verdict), verdict_name(record.verdict));
        let cause = record.cause().map(|note| format!("  {}: {}", note.code, note.message)).unwrap_or_default();
        let time = duration(record.duration_ms);
        let what = inline(&format!("{} on {} ({time}){cause}", record.source, record.host));
        self.print(&format!("[{done}/{total}] {verdict}  {what}"));

        let each_ms = self.bar.elapsed().as_millis() as u64 / (done - self.kept);
        let minutes = (each_ms * total.saturating_sub(done)).div_ceil(60_000);
        self.bar.set_prefix(format!("about {}h{:02}m left", minutes / 60, minutes % 60));
        self.bar.set_message("");
        self.bar.set_position(done);
    }

    pub fn say(&self, text: &str) {
        self.print(&plain_lines(text));
    }

    /// A survey must go on after its reader has gone, and indicatif's `suspend` would panic then.
    fn print(&self, line: &str) {
        let _ = self.area.clear();
        let _ = self.stream.write_line(line);
    }

    pub fn finish(self) {
        self.bar.finish_and_clear();
        let _ = self.area.clear();
    }
}
