//! Records between this process's standard streams and a server that it starts.

use std::cell::RefCell;
use std::process::ExitStatus;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::process::ChildStdin;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{Open, Recording};
use crate::mcp::cassette::{Direction, Frame};
use crate::mcp::lines::{Lines, Piece};
use crate::mcp::process::ServerProcess;
use crate::support::diagnostic::Diagnostic;
use crate::support::text::decode;

/// For the last output of a server that has ended, and for one to end whose client has gone and is owed nothing.
const GRACE: Duration = Duration::from_secs(3);

type State<'a> = RefCell<(&'a mut Recording, Open)>;

/// Returns when the server has ended, with its status unless it was ended from here.
pub async fn record(
    recording: &mut Recording,
    command: &[String],
    interrupted: &CancellationToken,
) -> Result<Option<ExitStatus>, Diagnostic> {
    let begun = ServerProcess::spawn(command).and_then(|server| recording.writer.begin().map(|()| server));
    let (mut server, input, output) = begun.inspect_err(|_| recording.finish(Some("nothing was recorded")))?;
    let state = RefCell::new((recording, Open::default()));
    let is_silent = CancellationToken::new();
    let downstream = async {
        relay(output, &mut tokio::io::stdout(), Direction::ToClient, &state).await;
        is_silent.cancel();
        std::future::pending().await
    };
    let serving = async {
        let ended = serve(&mut server, input, &state, &is_silent).await?;
        is_silent.run_until_cancelled(sleep(GRACE)).await;
        Some(ended)
    };
    let ended = tokio::select! {
        ended = interrupted.run_until_cancelled(serving) => ended.flatten(),
        never = downstream => never,
    };
    // Before the server is ended, since a client that has sent a signal will soon send a stronger one.
    {
        let (recording, open) = &mut *state.borrow_mut();
        let has_failed =
            ended.is_some_and(|(status, was_asked)| open.awaits_answer() || !(status.success() || was_asked));
        recording.finish(has_failed.then_some("the server ended before the session did"));
    }
    server.terminate().await;
    Ok(ended.map(|(status, _)| status))
}

/// Returns how the server ended, and whether the client had asked it to. `None` if it should have, and has not.
async fn serve(
    server: &mut ServerProcess,
    mut input: ChildStdin,
    state: &State<'_>,
    is_silent: &CancellationToken,
) -> Option<(ExitStatus, bool)> {
    tokio::select! {
        status = server.wait() => return Some((status?, false)),
        () = relay(tokio::io::stdin(), &mut input, Direction::ToServer, state) => server.close(input),
    }
    let overdue = async {
        while !is_silent.is_cancelled() && state.borrow().1.awaits_answer() {
            sleep(Duration::from_millis(100)).await;
        }
        sleep(GRACE).await;
    };
    tokio::select! {
        status = server.wait() => Some((status?, true)),
        () = overdue => None,
    }
}

async fn relay(
    from: impl AsyncRead + Unpin,
    to: &mut (impl AsyncWrite + Unpin),
    direction: Direction,
    state: &State<'_>,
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
        Some(frame) => recording.record(direction, &frame, open),
        None if line.is_empty() => {}
        None => recording.write(|writer| writer.noise(direction, &line)),
    }
    bytes
}
