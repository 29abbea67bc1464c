//! Makes all changes to the output folder.
//!
//! A file is written to a scratch folder, synced, and then renamed, so it is either complete or
//! missing. An item's old outputs are removed before its new record is written, and its new outputs
//! are written after. So wherever a run is killed, an output that exists is consistent with the
//! record that claims it.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::outputs::OutputFile;
use super::record::{FailureRecord, StyledRecord};
use super::shard::Shard;
use super::store::{RecordHeader, RecordKind, STATE_FOLDER, Store, VERSION};
use super::task::BatchTask;
use crate::{Error, Result, output};

pub(super) struct OutputWriter<'a> {
    store: &'a Store,
    /// Whether files that no record claims may be replaced.
    overwrites: bool,
    /// The folder for unfinished files. Each shard has its own, so a run can clear what the last
    /// one left.
    scratch: PathBuf,
    drafts: AtomicU64,
    _lock: File,
}

/// A temporary file that is renamed to its target by [`UnfinishedFile::finish`].
pub(super) struct UnfinishedFile {
    out: BufWriter<File>,
    path: tempfile::TempPath,
    target: PathBuf,
}

pub(super) enum WriteError {
    /// The error would affect every input, so the run stops.
    Fatal(Error),
    /// Only this input has failed, and the run goes on.
    Input(String),
}

impl<'a> OutputWriter<'a> {
    pub fn new(store: &'a Store, shard: Shard, overwrites: bool) -> Result<Self> {
        let scratch = store.folder.join(format!("{STATE_FOLDER}/drafts/{shard}"));
        let unwritable = |error| WriteError::new(&store.folder, &error).into_fatal();
        fs::create_dir_all(&scratch).map_err(unwritable)?;
        let lock = File::create(scratch.with_extension("lock")).map_err(unwritable)?;
        // Some cluster file systems have no locks. Two runs then only repeat each other's work.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            let folder = store.folder.display();
            return Err(Error::Config(format!(
                "{folder}: another run is writing there; wait for it, or give each a --shard"
            )));
        }
        fs::remove_dir_all(&scratch).and_then(|()| fs::create_dir(&scratch)).map_err(unwritable)?;
        Ok(Self { store, overwrites, scratch, drafts: AtomicU64::new(0), _lock: lock })
    }

    /// Takes a file lock. While the returned file is open, no other shard writes the job's results.
    pub fn lock_results(&self) -> Option<File> {
        let file = File::create(self.store.folder.join(STATE_FOLDER).join("results.lock")).ok()?;
        file.lock().is_ok().then_some(file)
    }

    /// Removes the item's old outputs. Any other file in the place of a `new` output is removed if
    /// overwriting is allowed, and is an error if not.
    pub fn clear(&self, name: &str, new: &[OutputFile]) -> Result<(), WriteError> {
        let mut suffixes = self.store.header(name, RecordKind::Done)?.unwrap_or_default().outputs;
        for output in new {
            if suffixes.contains(&output.suffix) {
                continue;
            }
            if self.overwrites {
                suffixes.push(output.suffix.clone());
            } else {
                let refusal = self.store.refuse_to_replace(&output.file(name));
                refusal.map_err(|error| WriteError::Input(error.problem()))?;
            }
        }
        suffixes.iter().try_for_each(|suffix| self.remove(&[name, suffix].concat()))
    }

    /// Removes the outputs and the record that are stored under a `name`.
    pub fn forget(&self, name: &str) -> Result<(), WriteError> {
        self.clear(name, &[])?;
        self.remove(&Store::record_file(name, RecordKind::Done))
    }

    /// Writes an item's record, and removes any record of its failure. `outputs` are the suffixes
    /// of the files that the record claims.
    pub fn save(
        &self,
        task: &BatchTask,
        StyledRecord { record, unstyled, redacted }: &StyledRecord,
        outputs: Vec<String>,
    ) -> Result<(), WriteError> {
        let header = RecordHeader {
            channels: record.channels.clone(),
            outputs,
            style: task.style.into(),
            redacted: redacted.clone(),
            ..RecordHeader::default()
        };
        let lines = String::from_iter([record].into_iter().chain(unstyled).map(output::json_line));
        self.write_record(task, RecordKind::Done, header, &lines)?;
        self.remove(&Store::record_file(task.name, RecordKind::Failed))
    }

    pub fn save_failure(&self, task: &BatchTask, problem: &str) -> Result<()> {
        let failure = output::json_line(&FailureRecord::new(task.item, problem));
        self.write_record(task, RecordKind::Failed, RecordHeader::default(), &failure)
            .map_err(WriteError::into_fatal)
    }

    pub fn write(
        &self,
        file: &str,
        content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), WriteError> {
        let mut draft = self.begin(file)?;
        content(&mut draft.out).map_err(|error| WriteError::new(&draft.target, &error))?;
        draft.finish()
    }

    pub fn begin(&self, file: &str) -> Result<UnfinishedFile, WriteError> {
        let path = self.scratch.join(format!(
            "{}-{}",
            std::process::id(),
            self.drafts.fetch_add(1, Relaxed)
        ));
        let target = self.store.folder.join(file);
        let fatal = |error| WriteError::Fatal(WriteError::new(&target, &error).into_fatal());
        let out = BufWriter::new(File::create_new(&path).map_err(fatal)?);
        Ok(UnfinishedFile {
            out,
            path: tempfile::TempPath::try_from_path(path).map_err(fatal)?,
            target,
        })
    }

    pub fn remove(&self, file: &str) -> Result<(), WriteError> {
        let path = self.store.folder.join(file);
        match fs::remove_file(&path) {
            Err(error) if path.exists() => Err(WriteError::new(&path, &error)),
            _ => Ok(()),
        }
    }

    fn write_record(
        &self,
        task: &BatchTask,
        kind: RecordKind,
        header: RecordHeader,
        result: &str,
    ) -> Result<(), WriteError> {
        let header =
            RecordHeader { version: VERSION, fingerprint: task.fingerprint.clone(), ..header };
        let lines = output::json_line(&header) + result;
        self.write(&Store::record_file(task.name, kind), |out| out.write_all(lines.as_bytes()))
    }
}

impl UnfinishedFile {
    pub fn add(&mut self, text: &str) -> Result<(), WriteError> {
        self.out.write_all(text.as_bytes()).map_err(|error| WriteError::new(&self.target, &error))
    }

    pub fn finish(self) -> Result<(), WriteError> {
        let Self { out, path, target } = self;
        let finish = || -> io::Result<()> {
            out.into_inner()?.sync_data()?;
            fs::create_dir_all(target.with_file_name(""))?;
            Ok(path.persist(&target)?)
        };
        finish().map_err(|error| WriteError::new(&target, &error))
    }
}

impl WriteError {
    fn new(path: &Path, error: &io::Error) -> Self {
        use ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        let problem = format!("{} cannot be written ({error})", path.display());
        if matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge) {
            let remedy = "free space, and run the job again to go on";
            Self::Fatal(Error::input("the disk is full", format!("{problem}; {remedy}")))
        } else {
            Self::Input(format!("{problem}; check output.dir"))
        }
    }

    /// Converts this to an error that stops the run, for a file that the whole job needs.
    pub fn into_fatal(self) -> Error {
        match self {
            Self::Fatal(error) => error,
            Self::Input(problem) => Error::Config(problem),
        }
    }
}

impl From<Error> for WriteError {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}
