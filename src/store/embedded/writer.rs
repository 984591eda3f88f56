//! The thread that owns the database. Calls that arrive during one sync share the next.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{iter, thread};

use redb::{ConcurrencyMode, Database, ReadableTable, TableDefinition};
use tokio::sync::mpsc::error::TryRecvError;
use tokio::sync::{mpsc, oneshot};
use tower::BoxError;

use super::sessions::Sessions;
use crate::store::Error;

const META: TableDefinition<&str, u32> = TableDefinition::new("meta");
const FORMAT: u32 = 1;

/// The operating system caches the file too, so a larger cache buys little.
const CACHE_BYTES: usize = 16 << 20;
const QUEUE: usize = 1024;
const SWEEP_INTERVAL: Duration = Duration::from_secs(60 * 60);

/// Runs in a transaction, or is told why there is none.
type Job = Box<dyn FnOnce(Result<&mut Sessions<'_>, &redb::Error>) -> Reply + Send>;
/// Answers the caller once the transaction has ended.
type Reply = Box<dyn FnOnce(Option<&redb::Error>)>;

#[derive(Debug)]
pub(super) struct Writer {
    jobs: mpsc::Sender<Job>,
}

impl Writer {
    pub(super) fn for_gateway(file: PathBuf) -> Result<Self, Error> {
        Self::start(file, true)
    }

    pub(super) fn for_visitor(file: PathBuf) -> Result<Self, Error> {
        Self::start(file, false)
    }

    fn start(file: PathBuf, is_gateway: bool) -> Result<Self, Error> {
        let (database, run) = open_run(&file, is_gateway)
            .map_err(|cause| Error::new(format!("cannot open {}: {cause}", file.display())))?;
        let sweep = is_gateway.then(|| Sweep {
            due: Instant::now(),
            from: String::new(),
        });
        let worker = Worker {
            file,
            database: Some(database),
            run,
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
        call: impl FnOnce(&mut Sessions<'_>) -> Result<T, Error> + Send + 'static,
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
    file: PathBuf,
    /// `None` after a failure: redb refuses all work until it is opened again.
    database: Option<Database>,
    run: u32,
    sweep: Option<Sweep>,
}

struct Sweep {
    due: Instant,
    from: String,
}

impl Sweep {
    fn is_due(&self) -> bool {
        self.due <= Instant::now()
    }

    /// One page for each transaction, so that callers never wait for a whole pass.
    fn step(&mut self, sessions: &mut Sessions<'_>) -> Result<(), redb::Error> {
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
            None => builder().open(&self.file)?,
        };
        let transaction = database.begin_write()?;
        let mut sessions = Sessions::new(&transaction, self.run)?;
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

/// Other processes may write too, which is how `nameguard forget` works beside a gateway.
fn builder() -> redb::Builder {
    let mut builder = Database::builder();
    builder
        .set_concurrency_mode(ConcurrencyMode::MultiWriter)
        .set_cache_size(CACHE_BYTES);
    builder
}

/// Checks the format and returns the number of the run, which a gateway starts anew.
fn open_run(file: &Path, is_gateway: bool) -> Result<(Database, u32), BoxError> {
    let database = if is_gateway {
        builder().create(file)
    } else {
        builder().open(file)
    }?;
    let transaction = database.begin_write()?;
    let mut meta = transaction.open_table(META)?;
    let format = meta.get("format")?.map_or(FORMAT, |format| format.value());
    if format != FORMAT {
        let reads = format!("this nameguard reads format {FORMAT}");
        return Err(format!("it is in format {format}, and {reads}: upgrade it").into());
    }
    let run = meta.get("run")?.map_or(0, |run| run.value()) + u32::from(is_gateway);
    if is_gateway {
        meta.insert("format", FORMAT)?;
        meta.insert("run", run)?;
        drop(meta);
        transaction.commit()?;
    }
    Ok((database, run))
}
