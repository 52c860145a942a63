//! Frames and byte channels on the one stream to the agent. `docker/agent/wire.mjs` is the other end.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream, ReadHalf, WriteHalf};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

const MESSAGE: u8 = 0;
const DATA: u8 = 1;
const END: u8 = 2;
const CREDIT: u8 = 3;
const RESET: u8 = 4;

const CHUNK_BYTES: usize = 32 * 1024;
const WINDOW_BYTES: usize = 256 * 1024;
const MAX_FRAME_BYTES: u32 = 16 * 1024 * 1024;
/// Of all channels together. An install opens dozens, and each would queue its whole window.
const QUEUED_CHUNKS: usize = 16;

/// A frame, and its place in the queue if it carries data.
type Queued = (Vec<u8>, Option<OwnedSemaphorePermit>);

struct Channel {
    incoming: Option<mpsc::UnboundedSender<Vec<u8>>>,
    window: Arc<Semaphore>,
}

/// Each channel has its own window, so a stalled one holds up no other and none can fill memory.
pub struct Wire {
    outgoing: mpsc::UnboundedSender<Queued>,
    places: Arc<Semaphore>,
    /// `None` once the wire is closed.
    channels: Mutex<Option<HashMap<u32, Channel>>>,
    next_id: AtomicU32,
}

impl Wire {
    pub fn new(mut output: impl AsyncWrite + Unpin + Send + 'static) -> Arc<Self> {
        let (outgoing, mut frames) = mpsc::unbounded_channel::<Queued>();
        tokio::spawn(async move {
            while let Some((frame, _place)) = frames.recv().await {
                if frame.is_empty() || output.write_all(&frame).await.is_err() || output.flush().await.is_err() {
                    break;
                }
            }
        });
        let places = Arc::new(Semaphore::new(QUEUED_CHUNKS));
        Arc::new(Self { outgoing, places, channels: Mutex::new(Some(HashMap::new())), next_id: AtomicU32::new(1) })
    }

    pub fn send(&self, message: &[u8]) {
        self.frame(MESSAGE, 0, message);
    }

    /// A new channel. The agent numbers its own with even ids.
    pub fn open(self: &Arc<Self>) -> (u32, DuplexStream) {
        let id = self.next_id.fetch_add(2, Ordering::Relaxed);
        (id, self.accept(id))
    }

    pub fn accept(self: &Arc<Self>, id: u32) -> DuplexStream {
        let (theirs, ours) = tokio::io::duplex(CHUNK_BYTES);
        if let Some(channels) = self.channels.lock().as_mut() {
            let (reader, writer) = tokio::io::split(ours);
            let (incoming, chunks) = mpsc::unbounded_channel();
            let window = Arc::new(Semaphore::new(WINDOW_BYTES));
            tokio::spawn(Arc::clone(self).pump_in(id, chunks, writer));
            tokio::spawn(Arc::clone(self).pump_out(id, reader, Arc::clone(&window)));
            channels.insert(id, Channel { incoming: Some(incoming), window });
        }
        theirs
    }

    /// Reads one frame, and returns it if it is a message.
    pub async fn receive(&self, input: &mut (impl AsyncRead + Unpin)) -> io::Result<Option<Vec<u8>>> {
        let (length, kind, id) = (input.read_u32().await?, input.read_u8().await?, input.read_u32().await?);
        if length > MAX_FRAME_BYTES || kind > RESET {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "not a frame"));
        }
        let mut payload = vec![0; length as usize];
        input.read_exact(&mut payload).await?;
        if kind == MESSAGE {
            return Ok(Some(payload));
        }
        if kind == RESET {
            self.forget(id);
        } else if let Some(channel) = self.channels.lock().as_mut().and_then(|channels| channels.get_mut(&id)) {
            match (kind, &channel.incoming, payload.first_chunk()) {
                (DATA, Some(incoming), _) => drop(incoming.send(payload)),
                (END, ..) => channel.incoming = None,
                (CREDIT, _, Some(count)) => {
                    let room = WINDOW_BYTES.saturating_sub(channel.window.available_permits());
                    channel.window.add_permits(room.min(u32::from_be_bytes(*count) as usize));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// Ends every channel after what it has received, and the agent's input.
    pub fn close(&self) {
        for channel in self.channels.lock().take().into_iter().flat_map(HashMap::into_values) {
            channel.window.close();
        }
        let _ = self.outgoing.send((Vec::new(), None));
    }

    async fn pump_in(
        self: Arc<Self>,
        id: u32,
        mut chunks: mpsc::UnboundedReceiver<Vec<u8>>,
        mut writer: WriteHalf<DuplexStream>,
    ) {
        while let Some(chunk) = chunks.recv().await {
            if writer.write_all(&chunk).await.is_err() {
                self.forget(id);
                return self.frame(RESET, id, &[]);
            }
            self.frame(CREDIT, id, &(chunk.len() as u32).to_be_bytes());
        }
        let _ = writer.shutdown().await;
    }

    async fn pump_out(self: Arc<Self>, id: u32, mut reader: ReadHalf<DuplexStream>, window: Arc<Semaphore>) {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        while let Ok(count @ 1..) = reader.read_buf(&mut chunk).await {
            let Ok(permits) = window.acquire_many(count as u32).await else { return };
            permits.forget();
            let place = Arc::clone(&self.places).acquire_owned().await.ok();
            let _ = self.outgoing.send((encode(DATA, id, &chunk), place));
            chunk.clear();
        }
        self.frame(END, id, &[]);
    }

    fn forget(&self, id: u32) {
        if let Some(channel) = self.channels.lock().as_mut().and_then(|channels| channels.remove(&id)) {
            channel.window.close();
        }
    }

    fn frame(&self, kind: u8, id: u32, payload: &[u8]) {
        let _ = self.outgoing.send((encode(kind, id, payload), None));
    }
}

fn encode(kind: u8, id: u32, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes()[..], &[kind], &id.to_be_bytes(), payload].concat()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn many_channels_queue_less_than_their_windows_and_lose_nothing() {
        const CHANNELS: usize = 20;
        let (output, mut agent) = tokio::io::duplex(CHUNK_BYTES);
        let wire = Wire::new(output);
        let writers: Vec<_> = (0..CHANNELS)
            .map(|_| wire.open().1)
            .map(|mut stream| tokio::spawn(async move { stream.write_all(&vec![7; WINDOW_BYTES]).await }))
            .collect();

        // The paused clock moves on once every task is waiting.
        tokio::time::sleep(Duration::from_secs(1)).await;
        let done = writers.iter().filter(|writer| writer.is_finished()).count();
        assert!(done < CHANNELS / 4, "{done} windows are queued");

        let (mut received, mut ended) = (0, 0);
        while ended < CHANNELS {
            let (length, kind) = (agent.read_u32().await.unwrap() as usize, agent.read_u8().await.unwrap());
            agent.read_exact(&mut vec![0; 4 + length]).await.unwrap();
            received += length;
            ended += usize::from(kind == END);
        }
        assert_eq!(received, CHANNELS * WINDOW_BYTES);
    }
}
