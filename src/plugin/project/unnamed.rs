//! A temporary file that has no name, so that no copy of a source tree outlives the process, however that ends.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use tokio::io::AsyncRead;
use tokio_util::io::StreamReader;

const CHUNK_BYTES: u64 = 256 * 1024;

#[derive(Clone, Debug)]
pub struct UnnamedFile(Arc<Mutex<File>>);

struct Locked<'a>(MutexGuard<'a, File>);

impl Read for Locked<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl UnnamedFile {
    /// `file` is from `tempfile::tempfile`, and is written already.
    pub fn new(file: File) -> Self {
        Self(Arc::new(Mutex::new(file)))
    }

    /// Each reader has a place of its own, since attempts upload side by side.
    pub fn chunks(&self) -> impl Iterator<Item = io::Result<Bytes>> {
        let mut place = 0;
        std::iter::from_fn(move || {
            let (mut file, mut chunk) = (self.0.lock(), Vec::new());
            let read =
                file.seek(SeekFrom::Start(place)).and_then(|_| (&*file).take(CHUNK_BYTES).read_to_end(&mut chunk));
            place += chunk.len() as u64;
            read.map(|count| (count > 0).then(|| chunk.into())).transpose()
        })
    }

    /// Other readers wait until it is dropped.
    pub fn blocking_reader(&self) -> io::Result<impl Read> {
        let mut file = self.0.lock();
        file.rewind().map(|()| io::BufReader::new(Locked(file)))
    }

    pub fn reader(&self) -> impl AsyncRead + Unpin {
        StreamReader::new(futures_util::stream::iter(self.chunks()))
    }
}
