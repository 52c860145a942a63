//! Records between this process's standard streams and a server that it starts.

use std::cell::RefCell;
use std::process::ExitStatus;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio_util::sync::CancellationToken;

use super::{Open, Recording};
use crate::mcp::cassette::{Direction, Frame};
use crate::mcp::lines::{Lines, Piece};
use crate::mcp::target;
use crate::support::diagnostic::Diagnostic;
use crate::support::text::decode;

/// A process that the server has left behind may hold its output open.
const LAST_OUTPUT: Duration = Duration::from_secs(5);

/// Returns when the server has ended, with its status unless it was ended from here.
pub async fn record(
    recording: &mut Recording,
    command: &[String],
    interrupted: &CancellationToken,
) -> Result<Option<ExitStatus>, Diagnostic> {
    // Started first, so that a mistyped command replaces no cassette.
    let (mut server, input, output) = target::spawn(command)?;
    recording.writer.begin()?;
    let state = RefCell::new((recording, Open::default()));
    let upstream = async {
        relay(tokio::io::stdin(), input, Direction::ToServer, &state).await;
        std::future::pending().await
    };
    let ended = CancellationToken::new();
    let downstream = async {
        tokio::select! {
            () = relay(output, tokio::io::stdout(), Direction::ToClient, &state) => {}
            () = async { ended.cancelled().await; tokio::time::sleep(LAST_OUTPUT).await } => {}
        }
    };
    let waiting = async {
        let status = interrupted.run_until_cancelled(server.wait()).await.and_then(Result::ok);
        if status.is_none() {
            target::terminate(&mut server).await;
        }
        ended.cancel();
        status
    };
    tokio::select! {
        never = upstream => never,
        ((), status) = async { tokio::join!(downstream, waiting) } => Ok(status),
    }
}

async fn relay(
    from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    direction: Direction,
    state: &RefCell<(&mut Recording, Open)>,
) {
    let mut lines = Lines::new(from);
    while let Ok(Some(piece)) = lines.next().await {
        let bytes = {
            let (recording, open) = &mut *state.borrow_mut();
            note(recording, open, direction, piece)
        };
        if to.write_all(bytes).await.is_err() || to.flush().await.is_err() {
            return;
        }
    }
}

/// Returns the bytes to pass on.
fn note<'a>(recording: &mut Recording, open: &mut Open, direction: Direction, piece: Piece<'a>) -> &'a [u8] {
    let bytes = match piece {
        Piece::Line(bytes) => bytes,
        Piece::Rest(bytes) => return bytes,
        Piece::Overlong(bytes) => {
            recording.overlong(direction);
            return bytes;
        }
    };
    let line = decode(bytes.trim_ascii_end());
    match Frame::parse(&line) {
        Some(frame) => {
            let text = match direction {
                Direction::ToServer => recording.outgoing(&frame, open),
                Direction::ToClient => recording.incoming(&frame, open, false),
            };
            recording.frame(direction, &text, None);
        }
        None if line.is_empty() => {}
        None => recording.write(|writer| writer.noise(direction, &line)),
    }
    bytes
}
