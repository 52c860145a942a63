//! Replays on a pair of byte streams, one frame on each line.

use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::Replayer;
use super::session::{Cue, CueKind, Sink};
use crate::mcp::cassette::{Frame, error_text};
use crate::mcp::lines::{Lines, Piece};
use crate::mcp::{INVALID_REQUEST, over_the_limit};
use crate::support::text::decode;

/// The TypeScript SDK drops the progress that reaches it in the same read as the response.
const AFTER_PROGRESS: Duration = Duration::from_millis(25);

/// Returns when the input has ended and every answer is written, or when nobody reads any more.
pub async fn serve(replayer: &mut Replayer, input: impl AsyncRead + Unpin, output: impl AsyncWrite + Unpin) {
    // Unbounded, or a client that writes all its requests before it reads would wait on us while we wait on it.
    let (sink, cues) = unbounded_channel();
    let answering = async {
        answer(replayer, Lines::new(input), sink).await;
        std::future::pending().await
    };
    tokio::select! {
        () = answering => {}
        _ = write(cues, output) => {}
    }
}

async fn answer(replayer: &mut Replayer, mut lines: Lines<impl AsyncRead + Unpin>, sink: Sink) {
    let mut session = replayer.open(sink.clone());
    loop {
        if !lines.has_line() {
            tokio::task::yield_now().await;
        }
        let refusal = match lines.next().await {
            Ok(Some(Piece::Line(bytes))) => {
                let line = decode(bytes);
                match Frame::parse(&line) {
                    Some(frame) => {
                        replayer.receive(&mut session, frame, &sink);
                        continue;
                    }
                    None if line.trim().is_empty() => continue,
                    None => replayer.refuse_text(&line),
                }
            }
            Ok(Some(Piece::Overlong(_))) => {
                let cause = over_the_limit("the request");
                replayer.refuse_overlong(&cause);
                error_text("null", INVALID_REQUEST, &cause, None)
            }
            Ok(Some(Piece::Rest(_))) => continue,
            Ok(None) | Err(_) => return replayer.end(session),
        };
        let _ = sink.send(Cue::response(refusal));
    }
}

/// All that is ready goes out in one write.
async fn write(mut queue: UnboundedReceiver<Cue>, mut output: impl AsyncWrite + Unpin) -> std::io::Result<()> {
    let (mut cues, mut text, mut follows_progress) = (Vec::new(), String::new(), false);
    while queue.recv_many(&mut cues, usize::MAX).await > 0 {
        for cue in cues.drain(..) {
            if follows_progress && cue.kind != CueKind::Progress {
                flush(&mut text, &mut output).await?;
                tokio::time::sleep(AFTER_PROGRESS).await;
            }
            text.extend([&cue.text, "\n"]);
            follows_progress = cue.kind == CueKind::Progress;
        }
        flush(&mut text, &mut output).await?;
    }
    Ok(())
}

async fn flush(text: &mut String, output: &mut (impl AsyncWrite + Unpin)) -> std::io::Result<()> {
    output.write_all(text.as_bytes()).await?;
    text.clear();
    output.flush().await
}
