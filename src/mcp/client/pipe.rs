//! A server on the standard streams of a child process.

use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::mpsc::Sender;
use tokio::time::timeout;

use super::Incoming;
use crate::mcp::lines::{Lines, Piece};
use crate::mcp::process::ServerProcess;
use crate::support::diagnostic::Diagnostic;
use crate::support::text::decode;

pub struct Pipe {
    server: ServerProcess,
    input: ChildStdin,
}

impl Pipe {
    /// `incoming` is dropped when the server's output ends.
    pub fn open(words: &[String], incoming: Sender<Incoming>) -> Result<Self, Diagnostic> {
        let (server, input, output) = ServerProcess::spawn(words)?;
        tokio::spawn(read(Lines::new(output), incoming));
        Ok(Self { server, input })
    }

    /// If the server has gone, the end of its output says so.
    pub async fn write(&mut self, frame: &str) {
        let _ = self.input.write_all([frame, "\n"].concat().as_bytes()).await;
    }

    /// Why the output has ended. It follows the server's name.
    pub async fn ending(&mut self) -> String {
        let status = timeout(Duration::from_secs(1), self.server.wait()).await.ok().flatten();
        status.map_or_else(|| "closed its output".to_owned(), |status| format!("ended ({status})"))
    }

    pub async fn close(mut self) {
        self.server.close(self.input);
        self.server.let_end().await;
    }
}

async fn read(mut lines: Lines<ChildStdout>, incoming: Sender<Incoming>) {
    while let Ok(Some(piece)) = lines.next().await {
        let next = match piece {
            Piece::Line(line) => Incoming::parse(&decode(line)),
            Piece::Overlong(_) => Some(Incoming::Failure(None, super::too_large())),
            Piece::Rest(_) => None,
        };
        // With nobody to hear it, it is still read, so that the server can end.
        if let Some(next) = next {
            let _ = incoming.send(next).await;
        }
    }
}
