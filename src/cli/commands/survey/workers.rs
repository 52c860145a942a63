//! Runs the queue on a bounded number of threads. Only the calling thread records and prints.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use super::queue::Queue;
use super::tester::Tester;
use crate::finding::{Code, Problem};
use crate::render::survey::Progress;
use crate::report::Event;
use crate::survey::{Folder, Record};

/// That of a main thread, on which a single run takes place.
const STACK_BYTES: usize = 8 << 20;
const TICK: Duration = Duration::from_millis(500);

enum Message {
    Activity(String),
    Tested(Result<Box<Record>, Problem>),
}

/// Returns when the queue is empty, or the survey is interrupted, or it cannot keep its results.
pub fn work_through(
    queue: &mut Queue<'_>,
    jobs: usize,
    tester: &Tester<'_>,
    folder: &mut Folder,
    progress: &Progress,
) -> Result<(), Problem> {
    let (count, queue) = (jobs.min(queue.remaining()), &Mutex::new(queue));
    let (sender, messages) = channel();
    let mut outcome = Ok(());
    let mut stop = |problem: Problem| {
        tester.interrupted.cancel();
        outcome = std::mem::replace(&mut outcome, Ok(())).and(Err(problem));
    };
    thread::scope(|scope| {
        for sender in vec![sender; count] {
            let worker = thread::Builder::new().stack_size(STACK_BYTES);
            if let Err(error) = worker.spawn_scoped(scope, move || work(queue, tester, &sender)) {
                stop(Code::EngineFailed.because(format!("cannot start a thread: {error}")).with_fix("lower --jobs"));
            }
        }
        loop {
            match messages.recv_timeout(TICK) {
                Ok(Message::Activity(text)) => progress.activity(&text),
                Ok(Message::Tested(Ok(record))) => match folder.record([Ok((*record).clone())]) {
                    Ok(()) => progress.result(&record),
                    Err(problem) => stop(problem),
                },
                Ok(Message::Tested(Err(problem))) => stop(problem),
                Err(RecvTimeoutError::Timeout) => progress.tick(),
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
    });
    outcome
}

fn work(queue: &Mutex<&mut Queue<'_>>, tester: &Tester<'_>, sender: &Sender<Message>) {
    let emit = |event| {
        if let Event::Activity { text, .. } = event {
            let _ = sender.send(Message::Activity(text));
        }
    };
    while !tester.interrupted.is_cancelled() {
        let Some(job) = lock(queue).take() else { return };
        let Some(tested) = tester.test(job, &emit).transpose() else { return };
        tested.iter().for_each(|record| lock(queue).note(record));
        let is_fatal = tested.is_err();
        if sender.send(Message::Tested(tested.map(Box::new))).is_err() || is_fatal {
            return;
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
