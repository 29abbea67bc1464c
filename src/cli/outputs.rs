//! Where `sayso transcribe` and `sayso render` write: to standard output, to named files, or into a folder.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fs, slice};

use console::Term;
use tracing::{info, warn};

use crate::cli::live::LivePrinter;
use crate::cli::options::check_output_path;
use crate::cli::status::Status;
use crate::cli::stdout::{keep_running_on_broken_pipe, print};
use crate::config::{Channels, Format};
use crate::corpus::{Item, ItemResult};
use crate::job::{OutputFile, Record, names_below};
use crate::output::{LatticeArchive, SpeakerColours};
use crate::support::whole_file;
use crate::{Config, Error, Result, Segment};

#[derive(clap::Args)]
pub(super) struct OutputOptions {
    /// Write to this file, in the format of its extension. Give it again for more
    #[arg(short, long, value_name = "FILE", conflicts_with = "output_dir")]
    output: Vec<PathBuf>,
    /// Write a file for each input and each --format into this folder
    #[arg(long, value_name = "FOLDER")]
    output_dir: Option<PathBuf>,
    /// Replace the files that --output-dir has already, which are otherwise kept
    #[arg(long, requires = "output_dir")]
    force: bool,
}

impl OutputOptions {
    pub fn names_rttm(&self) -> bool {
        self.output.iter().any(|file| Format::of_path(file) == Some(Format::Rttm))
    }
}

pub(super) struct Outputs<'a> {
    config: &'a Config,
    items: &'a [Item],
    channels: &'a Channels,
    formats: Vec<Format>,
    target: OutputTarget<'a>,
    /// For each item, the files that this run has written.
    written: Vec<Vec<PathBuf>>,
    pub lattices: Option<LatticeArchive>,
    pub status: Status,
}

enum OutputTarget<'a> {
    Stdout,
    /// One for each format.
    Files(&'a [PathBuf]),
    /// Each item has a path without an extension.
    Folder {
        stems: Vec<PathBuf>,
        overwrites: bool,
    },
}

impl<'a> Outputs<'a> {
    /// The `items` are those that the `arguments` name.
    pub fn new(
        config: &'a Config,
        options: &'a OutputOptions,
        arguments: &[PathBuf],
        items: &'a [Item],
        channels: &'a Channels,
    ) -> Result<Self> {
        let wrong = |problem: &str| Err(Error::Config(problem.into()));
        let (asked, default) = (&config.commands.asked_formats, config.commands.format);
        let mut formats = if asked.is_empty() { vec![default] } else { asked.clone() };
        let has_subtitles =
            formats.iter().any(|format| matches!(format, Format::Srt | Format::Vtt));
        let target = match (&options.output[..], &options.output_dir) {
            (_, Some(folder)) => {
                let stems =
                    names_below(items, arguments).iter().map(|name| folder.join(name)).collect();
                fs::create_dir_all(folder).map_err(|error| Error::unwritable(folder, error))?;
                OutputTarget::Folder { stems, overwrites: options.force }
            }
            (files, _) if files.is_empty() || files == [Path::new("-")] => match () {
                _ if formats.len() > 1 => {
                    return wrong("several formats need files; give --output-dir");
                }
                _ if has_subtitles && items.len() > 1 => {
                    return wrong(
                        "subtitles are for one recording; give one at a time, or --output-dir",
                    );
                }
                _ if has_subtitles && *channels != Channels::Mix => {
                    return wrong("each channel has its own subtitles; give -o or --output-dir");
                }
                _ => OutputTarget::Stdout,
            },
            _ if items.len() > 1 => {
                return wrong("-o is for one recording; give --output-dir for more");
            }
            (files, _) if ![0, files.len()].contains(&asked.len()) => {
                return wrong("give one -o for each --format, or --output-dir");
            }
            (files, _) => {
                for file in files {
                    check_output_path(file, arguments)?;
                    probe(file).map_err(|error| Error::unwritable(file, error))?;
                }
                if asked.is_empty() {
                    let format_of = |file: &PathBuf| {
                        Format::of_path(file).unwrap_or_else(|| {
                            if file.extension().is_some() {
                                warn!("{}: sayso writes no format with that extension, so it gets the default one; see --format", file.display());
                            }
                            default
                        })
                    };
                    formats = files.iter().map(format_of).collect();
                }
                OutputTarget::Files(files)
            }
        };
        if !matches!(target, OutputTarget::Stdout) {
            keep_running_on_broken_pipe();
        }
        let written = vec![Vec::new(); items.len()];
        Ok(Self {
            config,
            items,
            channels,
            formats,
            target,
            written,
            lattices: None,
            status: Status::Success,
        })
    }

    pub fn has(&self, format: Format) -> bool {
        self.formats.contains(&format)
    }

    pub fn prints(&self) -> bool {
        matches!(self.target, OutputTarget::Stdout)
    }

    /// Returns the indices of the items that have files to be written.
    pub fn pending(&self) -> Vec<usize> {
        let labels = self.channels.labels(match self.channels {
            Channels::Labelled(labels) => labels.len(),
            _ => 1,
        });
        let is_pending = |&index: &usize| {
            let files = self.files(index, labels.as_deref().unwrap_or_default());
            self.prints() || !files.iter().all(|(path, _)| self.keeps(index, path))
        };
        let pending = Vec::from_iter((0..self.items.len()).filter(is_pending));
        if let done @ 1.. = self.items.len() - pending.len() {
            info!("inputs that have their files already: {done}; --force replaces those");
        }
        pending
    }

    /// Returns what shows an item's live events. Beside files, those are plain text.
    pub fn printer(&self, index: usize) -> LivePrinter {
        let format = if self.prints() { self.formats[0] } else { Format::Text };
        LivePrinter::new(
            format,
            self.config.layout,
            &self.items[index].title(),
            self.items.len() > 1,
        )
    }

    pub fn write(&mut self, index: usize, mut result: ItemResult) -> Result<()> {
        for channel in &mut result.channels {
            self.write_lattices_as(index, channel.label.as_deref(), &mut channel.segments)?;
        }
        self.write_record(index, &Record::new(&self.items[index], result))
    }

    pub fn write_record(&mut self, index: usize, record: &Record) -> Result<()> {
        let (item, config) = (&self.items[index], self.config);
        let render = |output: &OutputFile| {
            let mut text = Vec::new();
            output.write(&mut text, item, record, config, &mut []).map(|()| text)
        };
        for (path, output) in self.files(index, &record.channels) {
            let mut text = render(&output).map_err(|error| Error::unwritable(&path, error))?;
            if self.prints() && self.has(Format::Text) && Term::stdout().is_term() {
                let mut colours = SpeakerColours::default();
                record.speakers.iter().for_each(|talk| colours.add(Some(&talk.speaker)));
                text = colours.paint(&String::from_utf8_lossy(&text)).into();
            }
            self.put(index, path, &text)?;
        }
        Ok(())
    }

    /// Writes a text that has no times.
    pub fn write_untimed(&mut self, index: usize, text: &str) -> Result<()> {
        if self.formats != [Format::Text] {
            return Err(Error::Config(
                "the input is read as plain text, which has no times; for another format than text, give the output of --format json".into(),
            ));
        }
        self.files(index, &[])
            .into_iter()
            .try_for_each(|(path, _)| self.put(index, path, text.as_bytes()))
    }

    /// Writes the files of a live item, as far as it has come.
    pub fn write_finals(&mut self, index: usize, finals: &[Segment], duration: f64) -> Result<()> {
        self.write(index, ItemResult::of_mix(finals.to_vec(), duration))
    }

    /// Takes the lattices out of the `segments`.
    pub fn write_lattices(&mut self, index: usize, segments: &mut [Segment]) -> Result<()> {
        self.write_lattices_as(index, None, segments)
    }

    pub fn finish(self) -> Result<Status> {
        self.lattices.map(LatticeArchive::finish).transpose().map(|_| self.status)
    }

    fn put(&mut self, index: usize, path: PathBuf, text: &[u8]) -> Result<()> {
        if self.prints() {
            let is_labelled = self.items.len() > 1 && self.has(Format::Text);
            let label = if is_labelled {
                format!("{}: ", self.items[index].title())
            } else {
                String::new()
            };
            let lines = String::from_utf8_lossy(text);
            print(&String::from_iter(lines.split_inclusive('\n').flat_map(|line| {
                [if line == "\n" && lines != line { "" } else { &label }, line]
            })))?;
        } else if self.keeps(index, &path) {
            info!("{} is there already; --force replaces it", path.display());
        } else if let Err(error) = save(&path, text) {
            self.status.fail(&Error::unwritable(&path, error));
        } else if !self.written[index].contains(&path) {
            self.written[index].push(path);
        }
        Ok(())
    }

    fn write_lattices_as(
        &mut self,
        index: usize,
        label: Option<&str>,
        segments: &mut [Segment],
    ) -> Result<()> {
        let Some(archive) = &mut self.lattices else { return Ok(()) };
        archive.add(&self.items[index].channel_id(label), segments, true)?;
        segments.iter_mut().for_each(|segment| segment.lattice = None);
        Ok(())
    }

    /// Lists an item's files, if its channels have these `labels`. Standard output has an empty path.
    fn files(&self, index: usize, labels: &[String]) -> Vec<(PathBuf, OutputFile)> {
        let mut files = Vec::new();
        for (place, &format) in self.formats.iter().enumerate() {
            for output in OutputFile::all(slice::from_ref(&format.into()), labels) {
                let path = match &self.target {
                    OutputTarget::Stdout => PathBuf::new(),
                    OutputTarget::Files(paths) => with_label(&paths[place], &output.suffix),
                    OutputTarget::Folder { stems, .. } => {
                        stems[index].with_added_extension(&output.suffix[1..])
                    }
                };
                files.push((path, output));
            }
        }
        files
    }

    fn keeps(&self, index: usize, path: &PathBuf) -> bool {
        matches!(self.target, OutputTarget::Folder { overwrites: false, .. })
            && path.exists()
            && !self.written[index].contains(path)
    }
}

/// Puts the label of a `suffix` such as `.agent.srt` before the extension of the `path`.
fn with_label(path: &Path, suffix: &str) -> PathBuf {
    match suffix[1..].rsplit_once('.') {
        Some((label, _)) => {
            path.with_extension(label).with_added_extension(path.extension().unwrap_or_default())
        }
        None => path.into(),
    }
}

/// Fails now if the file could not be written after all the work.
pub(super) fn probe(path: &Path) -> io::Result<()> {
    match path.metadata() {
        Ok(metadata) if metadata.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        Ok(_) => Ok(()),
        Err(_) => whole_file::begin(path).map(drop),
    }
}

/// A device or a pipe is written in place.
pub(super) fn save(path: &Path, text: &[u8]) -> io::Result<()> {
    match path.exists() && (!path.is_file() || whole_file::names_open_descriptor(path)) {
        true => fs::OpenOptions::new().append(true).open(path)?.write_all(text),
        false => whole_file::write(path, |file| file.write_all(text)),
    }
}
