//! Chooses one of a recording's audio tracks.

use isolang::Language;

use crate::config::TrackChoice;

/// Matroska names these languages by other codes than ISO 639-3 does.
const BIBLIOGRAPHIC: &str = "alb:sqi arm:hye baq:eus bur:mya chi:zho cze:ces dut:nld fre:fra geo:kat \
    ger:deu gre:ell ice:isl mac:mkd mao:mri may:msa per:fas rum:ron slo:slk tib:bod wel:cym";
/// A note lists no more tracks than this.
const MAX_LISTED: usize = 12;

#[derive(Clone, Default)]
pub(super) struct AudioTrack {
    pub language: Option<String>,
    pub is_default: bool,
    pub can_decode: bool,
}

/// Returns the index of the track to transcribe. There must be at least one.
pub(super) fn choose(tracks: &[AudioTrack], choice: Option<&TrackChoice>) -> Result<usize, String> {
    let is_wanted = |&index: &usize| match choice {
        Some(TrackChoice::Number(number)) => index + 1 == *number,
        Some(TrackChoice::Language(code)) => {
            tracks[index].language.as_deref().is_some_and(|own| normalised(own) == normalised(code))
        }
        None => true,
    };
    let wanted = (0..tracks.len()).filter(is_wanted);
    wanted.min_by_key(|&index| (!tracks[index].can_decode, !tracks[index].is_default)).ok_or_else(
        || {
            let choice = choice.map(ToString::to_string).unwrap_or_default();
            format!("it has no audio track {choice}; choose {} with --track", list(tracks, None))
        },
    )
}

/// Returns what the user should know if there are other tracks than the `chosen` one.
pub(super) fn note(tracks: &[AudioTrack], chosen: usize) -> Option<String> {
    let (own, others) = (describe(tracks, chosen), list(tracks, Some(chosen)));
    (tracks.len() > 1).then(|| format!("audio track {own} is used; --track chooses {others}"))
}

fn list(tracks: &[AudioTrack], without: Option<usize>) -> String {
    let others = (0..tracks.len()).filter(|&index| Some(index) != without).take(MAX_LISTED);
    Vec::from_iter(others.map(|index| describe(tracks, index))).join(" or ")
}

fn describe(tracks: &[AudioTrack], index: usize) -> String {
    let is_plain = |code: &&str| code.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    match tracks[index].language.as_deref().filter(|&code| code != "und").filter(is_plain) {
        Some(language) => format!("{} ({language})", index + 1),
        None => (index + 1).to_string(),
    }
}

/// Returns the three letters of ISO 639-3 for a code such as `de`, `de-CH` or `ger`.
fn normalised(code: &str) -> String {
    let code = code.split(['-', '_']).next().unwrap_or_default().to_lowercase();
    let mut pairs = BIBLIOGRAPHIC.split(' ').filter_map(|pair| pair.split_once(':'));
    let other = pairs.find(|pair| pair.0 == code).map(|pair| pair.1);
    other.or(Language::from_639_1(&code).map(|it| it.to_639_3())).map_or(code, String::from)
}
