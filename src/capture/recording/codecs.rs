//! The built-in decoders, and why a recording may be beyond them.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use symphonia::core::codecs::audio::well_known::*;
use symphonia::core::codecs::audio::{AudioCodecParameters, AudioDecoder};
use symphonia::core::codecs::registry::CodecRegistry;
use symphonia::core::errors::Error as MediaError;

static CODECS: LazyLock<CodecRegistry> = LazyLock::new(|| {
    let mut codecs = CodecRegistry::new();
    symphonia::default::register_enabled_codecs(&mut codecs);
    codecs.register_audio_decoder::<symphonia_adapter_libopus::OpusDecoder>();
    codecs
});

/// Why a recording gives no audio, or no more.
pub(super) enum ReadError {
    /// The operating system's reason.
    Unreadable(io::Error),
    /// The name of a format or a codec that only ffmpeg reads.
    Foreign(String),
    /// It is in no format that is built in.
    Unknown,
    /// What is wrong with the content.
    Damaged(String),
    /// The whole message, for a problem that ffmpeg would have too.
    Other(String),
}

impl ReadError {
    pub fn no_thread(error: io::Error) -> Self {
        Self::Other(format!("no thread could be started to read it ({error})"))
    }
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            _ if error.raw_os_error().is_some() => Self::Unreadable(error),
            io::ErrorKind::Unsupported => Self::Foreign(error.to_string()),
            _ => Self::Damaged(error.to_string()),
        }
    }
}

impl From<MediaError> for ReadError {
    fn from(error: MediaError) -> Self {
        match error {
            MediaError::IoError(error) => error.into(),
            error => Self::Damaged(error.to_string()),
        }
    }
}

/// Runs a call into Symphonia, which panics on some damaged files. One of those must not end a whole job.
/// Whatever the call was using must not be used after such an error.
pub(super) fn contain_panic<T>(call: impl FnOnce() -> T) -> Result<T, ReadError> {
    catch_unwind(AssertUnwindSafe(call))
        .map_err(|_| ReadError::Damaged("its decoder has crashed on it".into()))
}

/// `None` stands for a codec that the container's reader does not know.
pub(super) fn decoder(
    parameters: Option<&AudioCodecParameters>,
) -> Result<Box<dyn AudioDecoder>, ReadError> {
    let unknown = || ReadError::Foreign("audio of an unusual codec".into());
    let parameters = parameters.ok_or_else(unknown)?;
    let is_surround = parameters.channels.as_ref().is_none_or(|channels| channels.count() > 2);
    contain_panic(|| CODECS.make_audio_decoder(parameters, &Default::default()))?.map_err(|error| {
        let name = match parameters.codec {
            _ if !matches!(error, MediaError::Unsupported(_)) => return error.into(),
            CODEC_ID_AAC if is_surround => "surround AAC",
            CODEC_ID_AAC => "HE-AAC",
            CODEC_ID_OPUS => "surround Opus",
            CODEC_ID_AC3 => "AC-3",
            CODEC_ID_EAC3 => "E-AC-3",
            CODEC_ID_DCA => "DTS",
            CODEC_ID_TRUEHD => "TrueHD",
            CODEC_ID_SPEEX => "Speex",
            CODEC_ID_WMA => "WMA",
            CODEC_ID_WAVPACK => "WavPack",
            CODEC_ID_TTA => "TTA",
            _ => return unknown(),
        };
        ReadError::Foreign(name.into())
    })
}
