//! A recording's bytes, from a file or from a command.

use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, PipeReader, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::capture::AudioFile;
use crate::{Error, Result};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum AudioSource {
    File(PathBuf),
    /// A shell command that writes the recording to its standard output.
    Command(String),
}

/// The file or the process from which an open recording is being read.
pub(crate) enum OpenSource {
    /// A second handle to the file, which shares its position with the audio decoder's handle.
    File(File),
    Command {
        child: Child,
        output: PipeReader,
        messages: File,
    },
}

impl AudioSource {
    pub fn open(&self, folder: &Path) -> Result<(AudioFile, OpenSource)> {
        let name = self.to_string();
        match self {
            Self::File(path) => {
                let handles =
                    File::open(folder.join(path)).and_then(|file| Ok((file.try_clone()?, file)));
                let (duplicate, file) =
                    handles.map_err(|error| AudioFile::unreadable(&name, &error))?;
                Ok((AudioFile::new(name, Box::new(file))?, OpenSource::File(duplicate)))
            }
            Self::Command(command) => {
                let (output, mut source_handle) = spawn(command, folder)
                    .map_err(|error| Error::input(&name, format!("it cannot be run ({error})")))?;
                match AudioFile::from_reader(&name, output) {
                    Ok(audio) => Ok((audio, source_handle)),
                    Err(error) => source_handle.finish(&name).and(Err(error)),
                }
            }
        }
    }

    /// Returns the file's metadata, or `None` for a command or a missing file.
    pub fn metadata(&self, folder: &Path) -> Option<std::fs::Metadata> {
        if let Self::File(path) = self { folder.join(path).metadata().ok() } else { None }
    }
}

fn spawn(command: &str, folder: &Path) -> io::Result<(PipeReader, OpenSource)> {
    let ((output, input), messages) = (io::pipe()?, tempfile::tempfile()?);
    let duplicate = output.try_clone()?;
    let mut shell = Command::new("sh");
    shell.args(["-c", command]).current_dir(Path::new(".").join(folder));
    let child = shell.stdin(Stdio::null()).stdout(input).stderr(messages.try_clone()?).spawn()?;
    Ok((duplicate, OpenSource::Command { child, output, messages }))
}

impl OpenSource {
    /// Returns how many bytes of a file the audio decoder has read, or 0 for a command.
    pub fn position(&mut self) -> u64 {
        if let Self::File(file) = self { file.stream_position().unwrap_or(0) } else { 0 }
    }

    /// Checks a command's exit status after the last sample, because one that has failed may have
    /// given only part of the audio.
    pub fn finish(&mut self, name: &str) -> Result<()> {
        let Self::Command { child, output, messages } = self else { return Ok(()) };
        let status = io::copy(output, &mut io::sink()).and_then(|_| child.wait());
        let status = status.map_err(|error| Error::input(name, error))?;
        if status.success() {
            return Ok(());
        }
        let mut stderr = Vec::new();
        messages.rewind().and_then(|()| messages.read_to_end(&mut stderr)).ok();
        let stderr = String::from_utf8_lossy(&stderr);
        let last_line = stderr.trim_end().lines().last().unwrap_or("it gave no message");
        Err(Error::input(name, format!("the command failed ({status}): {last_line}")))
    }
}

impl Drop for OpenSource {
    fn drop(&mut self) {
        if let Self::Command { child, .. } = self {
            child.kill().and_then(|()| child.wait()).ok();
        }
    }
}

impl Display for AudioSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Command(command) => write!(f, "{command} |"),
        }
    }
}
