//! A room's talk in the snapshot folder, where it outlasts a restart and other replicas can follow it.
//!
//! The first line is `sayso-room VERSION ID`, and each further line is a message. Whoever reads or writes holds the
//! file's lock. A file that has grown too long is replaced, by one with another id.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, BufWriter, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use same_file::Handle;
use tempfile::NamedTempFile;
use tokio_tungstenite::tungstenite::Utf8Bytes;
use uuid::Uuid;

use crate::server::snapshots::SnapshotDir;
use crate::support::whole_file;

const FORMAT: &str = "sayso-room 1 ";
/// A replica that is frozen keeps its lock, and must not stop the captions on this one.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
const LOCK_RETRY: Duration = Duration::from_millis(2);

pub(super) struct TalkFile {
    dir: Arc<SnapshotDir>,
    path: PathBuf,
    /// The file as this replica last saw it, if there was one.
    seen: Option<SeenTalkFile>,
    /// Since when the lock has been tried in vain.
    waiting_since: Option<Instant>,
}

struct SeenTalkFile {
    header: String,
    length: u64,
    modified: SystemTime,
}

/// What has happened to the file since this replica last saw it.
#[derive(Default)]
pub(super) struct FileNews {
    /// It has expired, or another replica has deleted it.
    pub is_gone: bool,
    /// Another replica has written to it or touched it.
    pub is_in_use: bool,
    /// After the file has been replaced, these begin with lines that were read before.
    pub lines: Vec<String>,
}

/// The file while this replica holds its lock.
pub(super) struct LockedTalk<'a> {
    owner: &'a mut TalkFile,
    /// This is `None` if there is no file, and none was to be created.
    file: Option<File>,
}

impl TalkFile {
    pub fn new(dir: &Arc<SnapshotDir>, room: &str) -> Self {
        Self { path: dir.path(room), dir: dir.clone(), seen: None, waiting_since: None }
    }

    /// Waits for the lock, and reads what is new. If it `creates` a missing file, that has no messages.
    pub fn lock(&mut self, creates: bool) -> io::Result<(LockedTalk<'_>, FileNews)> {
        let mut news = FileNews::default();
        let file = loop {
            match self.open()? {
                Some(file) => break Some(file),
                None => news.is_gone |= self.seen.take().is_some(),
            }
            if !creates {
                break None;
            }
            // Another replica may create it first.
            match self.draft(&[])?.persist_noclobber(&self.path) {
                Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => {
                    return Err(failure.error);
                }
                _ => {}
            }
        };
        file.iter().try_for_each(|file| self.read(file, &mut news))?;
        Ok((LockedTalk { owner: self, file }, news))
    }

    fn open(&mut self) -> io::Result<Option<File>> {
        loop {
            let file = match File::options().read(true).write(true).open(&self.path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                opened => opened?,
            };
            match file.try_lock() {
                Ok(()) => self.waiting_since = None,
                Err(TryLockError::WouldBlock)
                    if self.waiting_since.get_or_insert_with(Instant::now).elapsed()
                        < LONGEST_WAIT =>
                {
                    sleep(LOCK_RETRY);
                    continue;
                }
                Err(error) => return Err(error.into()),
            }
            // The lock's last holder may have replaced or removed the file.
            if Handle::from_path(&self.path).ok() != Some(Handle::from_file(file.try_clone()?)?) {
                continue;
            }
            if !self.dir.has_expired(&self.path) {
                return Ok(Some(file));
            }
            fs::remove_file(&self.path)?;
        }
    }

    fn read(&mut self, file: &File, news: &mut FileNews) -> io::Result<()> {
        let (mut reader, mut header) = (BufReader::new(file), String::new());
        reader.read_line(&mut header)?;
        header.truncate(header.trim_end().len());
        if !header.starts_with(FORMAT) {
            return Err(io::Error::other("its file is damaged, or from a later version of sayso"));
        }
        let metadata = file.metadata()?;
        let now = SeenTalkFile { header, length: metadata.len(), modified: metadata.modified()? };
        if let Some(seen) = self.seen.as_ref().filter(|seen| seen.header == now.header) {
            news.is_in_use = seen.modified != now.modified;
            reader.seek(SeekFrom::Start(seen.length))?;
        }
        for line in reader.split(b'\n') {
            news.lines.extend(String::from_utf8(line?));
        }
        self.seen = Some(now);
        Ok(())
    }

    fn draft(&self, texts: &[Utf8Bytes]) -> io::Result<NamedTempFile> {
        let mut file = BufWriter::new(self.dir.begin()?);
        write!(file, "{FORMAT}{}", Uuid::new_v4())?;
        texts.iter().try_for_each(|text| write!(file, "\n{text}"))?;
        file.into_inner().map_err(io::IntoInnerError::into_error)
    }
}

impl LockedTalk<'_> {
    pub fn length(&self) -> u64 {
        self.owner.seen.as_ref().map_or(0, |seen| seen.length)
    }

    /// The line break comes first, so that half a line from a full disk spoils no later one.
    pub fn append(&mut self, text: &str) -> io::Result<()> {
        self.modify(|mut file| {
            file.seek(SeekFrom::End(0))?;
            file.write_all(format!("\n{text}").as_bytes())
        })
    }

    /// Puts off its expiry, and shows other replicas that the room has a speaker.
    pub fn touch(&mut self) -> io::Result<()> {
        self.modify(|file| file.set_modified(SystemTime::now()))
    }

    pub fn replace(self, texts: &[Utf8Bytes]) -> io::Result<()> {
        whole_file::finish(self.owner.draft(texts)?, &self.owner.path)
    }

    pub fn remove(self) -> io::Result<()> {
        self.file.iter().try_for_each(|_| fs::remove_file(&self.owner.path))?;
        self.owner.seen = None;
        Ok(())
    }

    fn modify(&mut self, change: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
        let (Some(file), Some(seen)) = (&self.file, &mut self.owner.seen) else { return Ok(()) };
        change(file)?;
        let metadata = file.metadata()?;
        (seen.length, seen.modified) = (metadata.len(), metadata.modified()?);
        Ok(())
    }
}
