//! A recording's bytes, from a file, a pipe, an address or a command.

use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, PipeReader, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::capture::{Address, AudioFile, ReadOptions, RecordingBytes};
use crate::{Error, Result};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum AudioSource {
    /// It must be a plain file, since anything else could block for ever.
    File(PathBuf),
    /// A path that the user has typed, which may be a pipe. `-` is standard input.
    Argument(PathBuf),
    Address(Address),
    /// A shell command that writes the recording to its standard output.
    Command(String),
}

/// The file or the process from which an open recording is being read.
pub(crate) enum OpenSource {
    /// A second handle to the file, which shares its position with the audio decoder's handle.
    File(File),
    Other,
    Command {
        child: Child,
        output: PipeReader,
        messages: File,
    },
}

impl AudioSource {
    pub fn of_argument(path: &Path) -> Self {
        path.to_str().and_then(Address::parse).map_or(Self::Argument(path.into()), Self::Address)
    }

    /// Returns false for a path on the command line at which there is nothing.
    pub fn is_there(&self) -> bool {
        !matches!(self, Self::Argument(path) if path != Path::new("-") && !path.exists())
    }

    pub fn open(&self, folder: &Path, options: &ReadOptions) -> Result<(AudioFile, OpenSource)> {
        let name = self.to_string();
        let open = |bytes| AudioFile::new(name.clone(), bytes, options);
        match self {
            Self::Argument(path) if path == Path::new("-") => {
                Ok((open(RecordingBytes::Pipe(Box::new(io::stdin())))?, OpenSource::Other))
            }
            Self::Address(address) => {
                Ok((open(RecordingBytes::Address(address.clone()))?, OpenSource::Other))
            }
            Self::File(path) | Self::Argument(path) => {
                let path = folder.join(path);
                let unreadable = |error| AudioFile::unreadable(&name, &error);
                if path.is_dir() {
                    path.read_dir().map_err(unreadable)?;
                    return Err(Error::input(
                        &name,
                        "it is a folder without recordings; check the path",
                    ));
                }
                if matches!(self, Self::File(_)) && path.exists() && !path.is_file() {
                    return Err(Error::input(
                        &name,
                        "it is a pipe or a device, and not a plain file",
                    ));
                }
                let file = File::open(&path).map_err(unreadable)?;
                let duplicate = OpenSource::File(file.try_clone().map_err(unreadable)?);
                Ok((open(RecordingBytes::File(file, Some(path)))?, duplicate))
            }
            Self::Command(command) => {
                let (output, mut source_handle) = spawn(command, folder)
                    .map_err(|error| Error::input(&name, format!("it cannot be run ({error})")))?;
                match open(RecordingBytes::Pipe(Box::new(output))) {
                    Ok(audio) => Ok((audio, source_handle)),
                    Err(error) => source_handle.finish(&name).and(Err(error)),
                }
            }
        }
    }

    /// Returns the file's metadata, or `None` if it is no file or is missing.
    pub fn metadata(&self, folder: &Path) -> Option<std::fs::Metadata> {
        let (Self::File(path) | Self::Argument(path)) = self else { return None };
        folder.join(path).metadata().ok()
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
    /// Returns how many bytes of a file the audio decoder has read, or 0 for anything else.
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
            Self::File(path) | Self::Argument(path) => path.display().fmt(f),
            Self::Address(address) => address.fmt(f),
            Self::Command(command) => write!(f, "{command} |"),
        }
    }
}
