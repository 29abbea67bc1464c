//! The output folder, and the records in it.
//!
//! A record is two lines of JSON: a [`RecordHeader`] and the result. If text options have rewritten the
//! result, a third has it as it was after redaction alone, from which any other style can be made. A failure is recorded in a
//! separate file, so that an input's disk being briefly unavailable destroys no finished work.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::task::BatchTask;
use crate::support::digest;
use crate::support::mapped::too_new;
use crate::{Error, Redaction, Result};

pub(super) const VERSION: u32 = 1;
pub(super) const STATE_FOLDER: &str = ".sayso";

pub(super) struct Store {
    pub folder: PathBuf,
}

#[derive(Clone, Copy)]
pub(super) enum RecordKind {
    Done,
    Failed,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct RecordHeader {
    pub version: u32,
    pub fingerprint: String,
    pub channels: Vec<String>,
    /// The suffixes of the output files that this record claims. Each of those files is either
    /// missing, or complete and consistent with the record.
    pub outputs: Vec<String>,
    /// The digest of the text and layout options, unless they are the defaults.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub style: String,
    /// What the record has lost for good.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub redacted: Vec<Redaction>,
}

impl Store {
    /// Returns the name of the empty marker file which shows that this job wrote `file`, one of the
    /// files for the whole job.
    pub fn claim_file(file: &str) -> String {
        format!("{STATE_FOLDER}/{file}.claimed")
    }

    pub fn has(&self, file: &str) -> bool {
        self.folder.join(file).exists()
    }

    /// Fails if `file` exists. It is called for files that no record claims, which may be the
    /// user's.
    pub fn refuse_to_replace(&self, file: &str) -> Result<()> {
        if !self.has(file) {
            return Ok(());
        }
        Err(Error::Config(format!(
            "{} is not from this job; move it, choose another output.dir, or give --force",
            self.folder.join(file).display()
        )))
    }

    /// Returns the path of an item's record, relative to the output folder.
    pub fn record_file(name: &str, kind: RecordKind) -> String {
        let key = digest::key(name);
        let extension = if matches!(kind, RecordKind::Done) { "done" } else { "failed" };
        format!("{STATE_FOLDER}/records/{}/{}.{extension}", &key[..2], &key[2..])
    }

    pub fn header(&self, name: &str, kind: RecordKind) -> Result<Option<RecordHeader>> {
        Ok(self.open(name, kind)?.map(|(header, _)| header))
    }

    pub fn has_current(&self, task: &BatchTask, kind: RecordKind) -> Result<bool> {
        let has_style = |header: &RecordHeader| {
            matches!(kind, RecordKind::Failed) || header.style == task.style
        };
        let header = self.header(task.name, kind)?;
        Ok(header
            .is_some_and(|header| header.fingerprint == task.fingerprint && has_style(&header)))
    }

    /// Returns an item's result before any style, which is its record's last line.
    pub fn unstyled<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let unusable = |why: &dyn ToString| self.unusable(name, RecordKind::Done, &why.to_string());
        let rest = self.open(name, RecordKind::Done)?.and_then(|(_, rest)| rest.lines().last());
        let line =
            rest.ok_or_else(|| unusable(&"it is gone"))?.map_err(|error| unusable(&error))?;
        serde_json::from_str(&line).map_err(|error| unusable(&error))
    }

    /// Returns the record's second line, both as text and parsed as `T`.
    pub fn result<T: DeserializeOwned>(&self, name: &str, kind: RecordKind) -> Result<(String, T)> {
        let unusable = |why: &dyn ToString| self.unusable(name, kind, &why.to_string());
        let (_, mut rest) = self.open(name, kind)?.ok_or_else(|| unusable(&"it is gone"))?;
        let mut line = String::new();
        rest.read_line(&mut line).map_err(|error| unusable(&error))?;
        let parsed = serde_json::from_str(&line).map_err(|error| unusable(&error))?;
        Ok((line, parsed))
    }

    fn open(
        &self,
        name: &str,
        kind: RecordKind,
    ) -> Result<Option<(RecordHeader, BufReader<File>)>> {
        let read = || -> io::Result<(RecordHeader, _)> {
            let mut file =
                BufReader::new(File::open(self.folder.join(Self::record_file(name, kind)))?);
            let mut line = String::new();
            file.read_line(&mut line)?;
            Ok((serde_json::from_str(&line)?, file))
        };
        match read() {
            Ok((header, _)) if header.version > VERSION => Err(Error::Config(format!(
                "{}: {}",
                self.folder.display(),
                too_new(header.version)
            ))),
            Ok(opened) => Ok(Some(opened)),
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(None)
            }
            Err(error) => Err(self.unusable(name, kind, &error.to_string())),
        }
    }

    fn unusable(&self, name: &str, kind: RecordKind, why: &str) -> Error {
        let path = self.folder.join(Self::record_file(name, kind));
        let remedy = format!("delete it and the outputs of {name}, which is then done again");
        Error::Config(format!("{}: this record cannot be read ({why}); {remedy}", path.display()))
    }
}
