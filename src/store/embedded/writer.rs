//! The thread that writes. Calls that arrive during one sync share the next.

use std::time::{Duration, Instant};
use std::{iter, thread};

use redb::Database;
use tokio::sync::mpsc::error::TryRecvError;
use tokio::sync::{mpsc, oneshot};

use super::database::DatabaseFile;
use super::sessions::{SESSIONS, Sessions, Writing};
use crate::store::Error;

const QUEUE: usize = 1024;
const SWEEP_INTERVAL: Duration = Duration::from_secs(60 * 60);

/// Runs in a transaction, or is told why there is none.
type Job = Box<dyn FnOnce(Result<&mut Writing<'_>, &redb::Error>) -> Reply + Send>;
/// Answers the caller once the transaction has ended.
type Reply = Box<dyn FnOnce(Option<&redb::Error>)>;

#[derive(Debug)]
pub(super) struct Writer {
    jobs: mpsc::Sender<Job>,
}

impl Writer {
    pub(super) fn start(
        file: DatabaseFile,
        database: Database,
        sweep: Option<Sweep>,
    ) -> Result<Self, Error> {
        let worker = Worker {
            file,
            database: Some(database),
            sweep,
        };
        let (jobs, queue) = mpsc::channel(QUEUE);
        let thread = thread::Builder::new().name("store".into());
        thread
            .spawn(move || worker.serve(queue))
            .map_err(Error::new)?;
        Ok(Self { jobs })
    }

    /// Returns once what the call did, and all that it saw, is on the disk.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut Writing<'_>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        let job: Job = Box::new(move |sessions| {
            let failed = |cause: &redb::Error| Error::new(cause.to_string());
            let outcome = sessions.map_err(failed).and_then(call);
            Box::new(move |failure| {
                let _ = reply.send(failure.map_or(outcome, |cause| Err(failed(cause))));
            })
        });
        let stopped = || Error::new("the store's thread has stopped");
        self.jobs.send(job).await.map_err(|_| stopped())?;
        answer.await.map_err(|_| stopped())?
    }
}

struct Worker {
    file: DatabaseFile,
    /// `None` after a failure: redb refuses all work until it is opened again.
    database: Option<Database>,
    sweep: Option<Sweep>,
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
    fn step(&mut self, sessions: &mut Writing<'_>) -> Result<(), redb::Error> {
        match sessions.sweep(&std::mem::take(&mut self.from))? {
            Some(next) => self.from = next,
            None => self.due = Instant::now() + SWEEP_INTERVAL,
        }
        Ok(())
    }
}

impl Worker {
    fn serve(mut self, mut queue: mpsc::Receiver<Job>) {
        loop {
            let sweeping =
                self.database.is_some() && self.sweep.as_ref().is_some_and(Sweep::is_due);
            let first = match queue.try_recv() {
                Err(TryRecvError::Empty) if sweeping => None,
                next => match next.ok().or_else(|| queue.blocking_recv()) {
                    None => return,
                    job => job,
                },
            };
            let more = iter::from_fn(|| queue.try_recv().ok());
            let mut jobs = first.into_iter().chain(more).take(QUEUE);

            let mut replies = Vec::new();
            let failure = self.transact(&mut jobs, &mut replies).err();
            if let Some(cause) = &failure {
                replies.extend(jobs.map(|job| job(Err(cause))));
            }
            for reply in replies {
                reply(failure.as_ref());
            }
        }
    }

    fn transact(
        &mut self,
        jobs: impl Iterator<Item = Job>,
        replies: &mut Vec<Reply>,
    ) -> Result<(), redb::Error> {
        let database = match self.database.take() {
            Some(database) => database,
            None => self.file.reopen()?,
        };
        let transaction = database.begin_write()?;
        let mut sessions = Sessions::new(transaction.open_table(SESSIONS)?, self.file.run);
        if let Some(sweep) = self.sweep.as_mut().filter(|sweep| sweep.is_due()) {
            sweep.step(&mut sessions)?;
        }
        replies.extend(jobs.map(|job| job(Ok(&mut sessions))));
        let changed = sessions.changed;
        drop(sessions);
        if changed {
            transaction.commit()?;
        } else {
            transaction.abort()?;
        }
        self.database = Some(database);
        Ok(())
    }
}
