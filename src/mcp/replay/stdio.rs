//! Replays on a pair of byte streams, one frame on each line.

use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::Replayer;
use super::player::Cue;
use crate::mcp::cassette::{Frame, error_text};
use crate::mcp::lines::{Lines, Piece};
use crate::mcp::{INVALID_REQUEST, over_the_limit};
use crate::support::text::decode;

/// The TypeScript SDK drops the progress that reaches it in the same read as the response.
const AFTER_PROGRESS: Duration = Duration::from_millis(25);

/// Bytes to write, after a pause.
type Batch = (Duration, String);

/// Unbounded, or a client that writes all its requests before it reads would wait on us while we wait on it.
struct Outbox {
    batches: UnboundedSender<Batch>,
    batch: Batch,
    keeps_time: bool,
}

/// Returns when the input has ended and every answer is written, or when nobody reads any more.
pub async fn serve(
    replayer: &mut Replayer,
    keeps_time: bool,
    input: impl AsyncRead + Unpin,
    output: impl AsyncWrite + Unpin,
) {
    let (batches, queue) = unbounded_channel();
    let answering = async {
        answer(replayer, Lines::new(input), Outbox { batches, batch: Batch::default(), keeps_time }).await;
        std::future::pending().await
    };
    tokio::select! {
        () = answering => {}
        _ = write(queue, output) => {}
    }
}

async fn answer(replayer: &mut Replayer, mut lines: Lines<impl AsyncRead + Unpin>, mut outbox: Outbox) {
    outbox.add(replayer.player.opening());
    loop {
        if !lines.has_line() {
            outbox.send();
            tokio::task::yield_now().await;
        }
        let refusal = match lines.next().await {
            Ok(Some(Piece::Line(bytes))) => {
                let line = decode(bytes);
                match Frame::parse(&line) {
                    Some(frame) => outbox.add(replayer.receive(&frame).await.unwrap_or_default().into_cues()),
                    None if line.trim().is_empty() => {}
                    None => replayer.witness.warn("a line of input is not one JSON-RPC 2.0 frame, and is ignored"),
                }
                continue;
            }
            Ok(Some(Piece::Overlong(_))) => over_the_limit("the request"),
            Ok(Some(Piece::Rest(_))) => continue,
            Ok(None) | Err(_) => return outbox.send(),
        };
        replayer.reject(&refusal);
        outbox.add([Cue::at_once(error_text("null", INVALID_REQUEST, &refusal, None))]);
    }
}

async fn write(mut queue: UnboundedReceiver<Batch>, mut output: impl AsyncWrite + Unpin) -> std::io::Result<()> {
    while let Some((pause, text)) = queue.recv().await {
        if !pause.is_zero() {
            tokio::time::sleep(pause).await;
        }
        output.write_all(text.as_bytes()).await?;
        output.flush().await?;
    }
    Ok(())
}

impl Outbox {
    /// The frames that answer one request.
    fn add(&mut self, cues: impl IntoIterator<Item = Cue>) {
        let (mut elapsed_ms, mut follows_progress) = (0, false);
        for cue in cues {
            let gap = Duration::from_millis(if self.keeps_time { cue.delay_ms.saturating_sub(elapsed_ms) } else { 0 });
            let pause = if follows_progress && !cue.is_progress { gap.max(AFTER_PROGRESS) } else { gap };
            if !pause.is_zero() {
                self.send();
                self.batch.0 = pause;
            }
            self.batch.1.extend([&cue.text, "\n"]);
            (elapsed_ms, follows_progress) = (elapsed_ms.max(cue.delay_ms), cue.is_progress);
        }
    }

    fn send(&mut self) {
        if !self.batch.1.is_empty() {
            let _ = self.batches.send(std::mem::take(&mut self.batch));
        }
    }
}
