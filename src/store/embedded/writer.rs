//! The thread that writes. Calls that arrive during one sync share the next.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{iter, mem, thread};

use redb::StorageError;
use tokio::sync::{mpsc, oneshot};

use super::database::DatabaseFile;
use super::handle::Handle;
use super::sessions::Writing;
use crate::store::{Change, Error, Snapshot};

const QUEUE: usize = 1024;
const SWEEP_INTERVAL: Duration = Duration::from_secs(60 * 60);

#[derive(Debug)]
pub(super) struct Writer {
    jobs: mpsc::Sender<Job>,
}

struct Job {
    session: String,
    expected: Vec<u8>,
    bytes: Vec<u8>,
    keep_for: Option<Duration>,
    reply: oneshot::Sender<Result<Option<Snapshot>, Error>>,
}

impl Writer {
    pub(super) fn start(file: Arc<DatabaseFile>, sweep: Option<Sweep>) -> Result<Self, Error> {
        let (jobs, queue) = mpsc::channel(QUEUE);
        let thread = thread::Builder::new().name("store".into());
        thread
            .spawn(move || serve(&file, queue, sweep))
            .map_err(Error::new)?;
        Ok(Self { jobs })
    }

    /// Returns once what the call did, and all that it saw, is on the disk.
    pub(super) async fn replace(
        &self,
        session: &str,
        change: Change<'_>,
    ) -> Result<Option<Snapshot>, Error> {
        let (reply, answer) = oneshot::channel();
        let job = Job {
            session: session.to_owned(),
            expected: change.expected.to_owned(),
            bytes: change.bytes.to_owned(),
            keep_for: change.keep_for,
            reply,
        };
        let stopped = || Error::new("the store's thread has stopped");
        self.jobs.send(job).await.map_err(|_| stopped())?;
        answer.await.map_err(|_| stopped())?
    }
}

fn serve(file: &DatabaseFile, mut queue: mpsc::Receiver<Job>, mut sweep: Option<Sweep>) {
    let mut failing = false;
    while !queue.is_closed() {
        let mut jobs = Vec::new();
        if failing || !sweep.as_ref().is_some_and(Sweep::is_due) {
            let Some(job) = queue.blocking_recv() else {
                return;
            };
            jobs.push(job);
        }
        jobs.extend(iter::from_fn(|| queue.try_recv().ok()).take(QUEUE));

        let sweep = sweep.as_mut().filter(|sweep| sweep.is_due());
        let mut answers = file
            .with(|database| transact(database, &jobs, sweep))
            .map(Vec::into_iter);
        failing = answers.is_err();
        for job in jobs {
            let _ = job.reply.send(match &mut answers {
                Ok(answers) => Ok(answers.next().flatten()),
                Err(cause) => Err(Error::new(cause.to_string())),
            });
        }
    }
}

fn transact(
    database: &Handle,
    jobs: &[Job],
    sweep: Option<&mut Sweep>,
) -> Result<Vec<Option<Snapshot>>, redb::Error> {
    let transaction = database.begin_write()?;
    let mut sessions = Writing::within(&transaction)?;
    if let Some(sweep) = sweep {
        sweep.step(&mut sessions)?;
    }
    let answers = jobs.iter().map(|job| {
        let change = Change {
            expected: &job.expected,
            bytes: &job.bytes,
            keep_for: job.keep_for,
        };
        sessions.replace(&job.session, change)
    });
    let answers = answers.collect::<Result<_, _>>()?;
    let changed = sessions.changed;
    drop(sessions);
    if changed {
        transaction.commit()?;
    } else {
        transaction.abort()?;
    }
    Ok(answers)
}

/// Removes expired sessions from the file.
pub(super) struct Sweep {
    due: Instant,
    from: String,
}

impl Sweep {
    pub(super) fn from_now() -> Self {
        Self {
            due: Instant::now(),
            from: String::new(),
        }
    }

    fn is_due(&self) -> bool {
        self.due <= Instant::now()
    }

    /// One page for each transaction, so that callers never wait for a whole pass.
    fn step(&mut self, sessions: &mut Writing<'_>) -> Result<(), StorageError> {
        match sessions.sweep(&mem::take(&mut self.from))? {
            Some(next) => self.from = next,
            None => self.due = Instant::now() + SWEEP_INTERVAL,
        }
        Ok(())
    }
}
