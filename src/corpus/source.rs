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
    /// For the shell. It writes the recording to its standard output.
    Command(String),
}

/// What stands behind an open recording.
pub(crate) enum OpenSource {
    /// It shares its position with the decoder's handle.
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
                let (twin, file) = handles.map_err(|error| AudioFile::unreadable(&name, &error))?;
                Ok((AudioFile::new(name, Box::new(file))?, OpenSource::File(twin)))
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

    /// `None` for a command, and for a file that is not there.
    pub fn metadata(&self, folder: &Path) -> Option<std::fs::Metadata> {
        if let Self::File(path) = self { folder.join(path).metadata().ok() } else { None }
    }
}

fn spawn(command: &str, folder: &Path) -> io::Result<(PipeReader, OpenSource)> {
    let ((output, input), messages) = (io::pipe()?, tempfile::tempfile()?);
    let twin = output.try_clone()?;
    let mut shell = Command::new("sh");
    shell.args(["-c", command]).current_dir(Path::new(".").join(folder));
    let child = shell.stdin(Stdio::null()).stdout(input).stderr(messages.try_clone()?).spawn()?;
    Ok((twin, OpenSource::Command { child, output, messages }))
}

impl OpenSource {
    /// How far into a file the decoder is, in bytes.
    pub fn position(&mut self) -> u64 {
        if let Self::File(file) = self { file.stream_position().unwrap_or(0) } else { 0 }
    }

    /// After the last sample. A command that has failed may have given only part of the audio.
    pub fn finish(&mut self, name: &str) -> Result<()> {
        let Self::Command { child, output, messages } = self else { return Ok(()) };
        let status = io::copy(output, &mut io::sink()).and_then(|_| child.wait());
        let status = status.map_err(|error| Error::input(name, error))?;
        if status.success() {
            return Ok(());
        }
        let mut said = Vec::new();
        messages.rewind().and_then(|()| messages.read_to_end(&mut said)).ok();
        let said = String::from_utf8_lossy(&said);
        let last_line = said.trim_end().lines().last().unwrap_or("it gave no message");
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
