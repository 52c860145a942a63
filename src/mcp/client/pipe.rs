//! A server on the standard streams of a child process.

use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin, ChildStdout};
use tokio::time::timeout;

use super::Inbox;
use crate::mcp::lines::{Lines, Piece};
use crate::mcp::{over_the_limit, target};
use crate::support::diagnostic::Diagnostic;
use crate::support::text::decode;

pub struct Pipe {
    child: Child,
    input: ChildStdin,
    output: Lines<ChildStdout>,
}

impl Pipe {
    pub fn open(words: &[String]) -> Result<Self, Diagnostic> {
        let (child, input, output) = target::spawn(words)?;
        Ok(Self { child, input, output: Lines::new(output) })
    }

    /// An error's cause follows the server's name.
    pub(super) async fn send(&mut self, inbox: &mut Inbox<'_>) -> Result<(), Diagnostic> {
        self.write(inbox.request.text()).await;
        while inbox.is_waiting() {
            let reply = match self.output.next().await {
                Ok(Some(Piece::Line(line))) => inbox.take(&decode(line)),
                Ok(Some(Piece::Rest(_))) => None,
                Ok(Some(Piece::Overlong(_))) => {
                    return Err(Diagnostic::input(over_the_limit("sent a line that"), "ask for less"));
                }
                Ok(None) | Err(_) => return Err(self.ended(inbox.request.method()).await),
            };
            if let Some(reply) = reply {
                self.write(&reply).await;
            }
        }
        Ok(())
    }

    /// If the server has gone, the next read says so.
    async fn write(&mut self, frame: &str) {
        let _ = self.input.write_all([frame, "\n"].concat().as_bytes()).await;
    }

    async fn ended(&mut self, method: &str) -> Diagnostic {
        let status = timeout(Duration::from_secs(1), self.child.wait()).await.ok().and_then(Result::ok);
        let how = status.map_or_else(|| "closed its output".to_owned(), |status| format!("ended ({status})"));
        Diagnostic::input(
            format!("{how} before it answered {method}"),
            "run that command by itself, and read its errors",
        )
    }

    pub async fn close(mut self) {
        drop(self.input);
        target::let_end(&mut self.child).await;
    }
}
