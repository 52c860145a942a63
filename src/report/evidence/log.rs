//! Writes a command's output as it arrives, keeping little of it in memory.

use std::io::Write;

use tokio::io::{AsyncRead, AsyncReadExt};

use super::Evidence;
use crate::support::redact::Redactor;
use crate::support::text::sanitise;

const BATCH_BYTES: usize = 64 * 1024;
const HEAD_BYTES: usize = 512 * 1024;
const TAIL_BYTES: usize = 64 * 1024;
/// Longer than any encoding of the canary.
const OVERLAP_BYTES: usize = 512;

impl Evidence {
    /// The start of the names of one command's logs, numbered in the order of the run.
    pub fn next_log_name(&self, label: &str) -> String {
        let mut state = self.0.state.lock();
        state.logs += 1;
        format!("logs/{:02}-{label}", state.logs)
    }

    /// Copies `stream` to the log at `path`, and returns its text, less the middle of a long one.
    /// That text is not redacted, which could break its syntax; whatever quotes it is cleaned in turn.
    pub async fn record(&self, path: &str, mut stream: impl AsyncRead + Unpin) -> String {
        let mut file = self.create(path);
        let (mut pending, mut unsettled, mut kept) = (Vec::new(), String::new(), Kept::default());
        let redactor = &self.0.redactor;
        loop {
            pending.reserve(BATCH_BYTES / 4);
            let is_last = !matches!(stream.read_buf(&mut pending).await, Ok(1..));
            self.search_for_leaks(path, &pending);
            let ready = if is_last { pending.len() } else { whole_lines(&pending) };
            unsettled += &sanitise(&String::from_utf8_lossy(pending.drain(..ready).as_slice()));
            if ready == 0 && !is_last {
                continue;
            }
            let settled = if is_last { unsettled.len() } else { redactor.settled(&unsettled) };
            let text: String = unsettled.drain(..settled).collect();
            let redacted = redactor.redact(&text);
            file = file.and_then(|mut file| self.note(path, file.write_all(redacted.as_bytes())).map(|()| file));
            kept.push(&text, redactor);
            if is_last {
                return kept.into_text();
            }
        }
    }
}

/// How much can be decoded now, with little risk of cutting a character or an escape sequence in two.
fn whole_lines(pending: &[u8]) -> usize {
    let after_last = |wanted: fn(&u8) -> bool| pending.iter().rposition(wanted).map_or(0, |index| index + 1);
    let lines = after_last(|byte| *byte == b'\n');
    if pending.len() - lines < BATCH_BYTES {
        return lines;
    }
    match after_last(u8::is_ascii_whitespace) {
        words if pending.len() - words < 4 * BATCH_BYTES => words,
        _ => pending.len() - OVERLAP_BYTES,
    }
}

#[derive(Default)]
struct Kept {
    head: String,
    tail: String,
}

impl Kept {
    fn push(&mut self, text: &str, redactor: &Redactor) {
        if self.head.len() < HEAD_BYTES {
            return self.head.push_str(text);
        }
        self.tail.push_str(text);
        // Looking for secrets takes time, so the tail may grow for a while.
        if self.tail.len() > 4 * TAIL_BYTES {
            self.tail.drain(..redactor.boundary(&self.tail, self.tail.len() - TAIL_BYTES));
        }
    }

    fn into_text(self) -> String {
        self.head + &self.tail
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;

    use super::*;
    use crate::report::evidence::Secrets;
    use crate::support::redact::Encoding;
    use crate::support::redact::samples::{piece_in, samples};

    #[tokio::test]
    async fn a_canary_split_between_reads_is_found_and_redacted() {
        let folder = tempfile::tempdir().unwrap();
        let evidence = Evidence::new(folder.path().to_owned(), &Secrets::default());
        let line = format!("\x1b[31mkey {}\n", evidence.canary().value());
        let (first, second) = line.as_bytes().split_at(25);

        let text = evidence.record("logs/a.log", first.chain(second)).await;

        assert!(text.starts_with("key "));
        assert_eq!(std::fs::read_to_string(folder.path().join("logs/a.log")).unwrap(), "key [redacted]\n");
        assert_eq!(evidence.canary_leaks(), [("logs/a.log".to_owned(), Encoding::Plain)]);
    }

    #[tokio::test]
    async fn a_secret_that_arrives_in_two_parts_is_redacted_whole() {
        let folder = tempfile::tempdir().unwrap();
        let evidence = Evidence::new(folder.path().to_owned(), &Secrets::default());
        for sample in samples(&mut fastrand::Rng::with_seed(1)) {
            // A line this long is written before it ends.
            for before in [String::new(), ". ".repeat(BATCH_BYTES / 2 - 8)] {
                let output = format!("{before}{}\n", sample.text);
                let (first, second) = output.as_bytes().split_at(output.len() - sample.text.len() / 2);

                assert_eq!(evidence.record("logs/a.log", first.chain(second)).await, output);

                let log = std::fs::read_to_string(folder.path().join("logs/a.log")).unwrap();
                assert_eq!(piece_in(&sample.body, &log), None, "{}", sample.text);
            }
        }
    }

    #[test]
    fn the_kept_tail_never_starts_inside_a_secret() {
        let redactor = Redactor::new([]);
        for sample in samples(&mut fastrand::Rng::with_seed(1)) {
            let mut kept = Kept { head: ".".repeat(HEAD_BYTES), tail: ".".repeat(3 * TAIL_BYTES) };
            let after = ".".repeat(TAIL_BYTES - sample.text.len() / 2);
            kept.push(&format!("\n{}\n{after}", sample.text), &redactor);
            assert!(kept.tail.starts_with(&sample.text), "{}", sample.text);
        }
    }

    #[tokio::test]
    async fn a_long_log_is_whole_on_disk_and_keeps_both_ends_in_memory() {
        let folder = tempfile::tempdir().unwrap();
        let evidence = Evidence::new(folder.path().to_owned(), &Secrets::default());
        let output = format!("first\n{}\nlast\n", "x".repeat(2_000_000));

        let text = evidence.record("logs/a.log", output.as_bytes()).await;

        assert!(text.starts_with("first\n") && text.ends_with("\nlast\n") && text.len() < 1_200_000);
        assert_eq!(std::fs::read_to_string(folder.path().join("logs/a.log")).unwrap(), output);
    }
}
