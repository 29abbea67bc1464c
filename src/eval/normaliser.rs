//! Writes English text one way, so that a difference of style is no word error.
//!
//! It does what the normaliser of OpenAI's Whisper does, on which most published figures rest: numbers
//! become digits, and contractions, titles, British spellings and hesitations make no difference.

use super::wer::normalised_words;
use crate::TextOptions;

const HESITATIONS: [&str; 7] = ["um", "uh", "hmm", "mm", "mhm", "mmm", "er"];
const DIGITS: [&str; 10] =
    ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"];
const ORDINALS: [&str; 9] =
    ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth"];
const SUFFIXES: [(&str, &str); 7] = [
    ("n't", " not"),
    ("'re", " are"),
    ("'s", " is"),
    ("'d", " would"),
    ("'ll", " will"),
    ("'ve", " have"),
    ("'m", " am"),
];
/// Each is `word=replacement`, with `_` between the words of the replacement.
const WORDS: &str = "won't=will_not can't=can_not cannot=can_not let's=let_us ain't=aint y'all=you_all wanna=want_to \
    gonna=going_to gotta=got_to ma'am=madam mr=mister mrs=missus st=saint dr=doctor prof=professor capt=captain \
    gov=governor gen=general sen=senator rep=representative rev=reverend lt=lieutenant col=colonel jr=junior \
    sr=senior ok=okay";
/// Each is a British beginning of a word, and the American one.
const STEMS: &str = "grey=gray programme=program cheque=check tyre=tire plough=plow mould=mold defenc=defens \
    offenc=offens licenc=licens pretenc=pretens practis=practic analys=analyz paralys=paralyz catalogue=catalog \
    dialogue=dialog jewellery=jewelry aluminium=aluminum aeroplane=airplane sceptic=skeptic draught=draft \
    storey=story pyjamas=pajamas moustache=mustache cosy=cozy judgement=judgment fulfil=fulfill skilful=skillful \
    wilful=willful woollen=woolen manoeuvr=maneuver sulphur=sulfur centred=centered learnt=learned spelt=spelled";
/// These are followed by "our", "re" and a doubled "l" in Britain.
const BEFORE_OUR: &str = "arb ard arm behavi cand clam col demean dishon discol endeav fav ferv flav harb hon hum \
    lab neighb od parl ranc rig rum sav savi splend succ tum unfav val vap vig";
const BEFORE_RE: &str =
    "calib cent centimet fib kilomet lit lust meag met millimet sab scept sepulch somb spect theat";
const BEFORE_L: &str = "cancel channel counsel dial duel equal fuel jewel label level marvel model quarrel rival signal total travel";

/// Splits a text into words in their standard form.
pub(super) fn standard_words(text: &str) -> Vec<String> {
    let lower = text.to_lowercase().replace('’', "'");
    // A model without punctuation cannot part two numbers, so no text may.
    let words =
        lower.split_whitespace().map(|word| word.trim_matches(|c| ".,;:!?\"()".contains(c)));
    let words = Vec::from_iter(words.filter(|word| !HESITATIONS.contains(word)));
    let written = TextOptions { numerals: Some(true), ..TextOptions::default() }
        .rewrite_text(&words.join(" "));
    let standard = |word: &str| match word.contains(|c: char| c.is_ascii_digit()) {
        true => vec![
            word.trim_end_matches('.').replace([',', '-'], "").replace(':', ".").to_lowercase(),
        ],
        false => normalised_words(word).iter().map(|word| standard_form(word)).collect(),
    };
    written
        .split_whitespace()
        .flat_map(standard)
        .collect::<Vec<_>>()
        .join(" ")
        .split_whitespace()
        .map(String::from)
        .collect()
}

fn standard_form(word: &str) -> String {
    let pairs = |list: &'static str| list.split(' ').filter_map(|pair| pair.split_once('='));
    if let Some((_, replacement)) = pairs(WORDS).find(|pair| pair.0 == word) {
        return replacement.replace('_', " ");
    }
    if let Some((stem, rest)) =
        SUFFIXES.iter().find_map(|(suffix, rest)| Some((word.strip_suffix(suffix)?, rest)))
    {
        return standard_form(stem) + rest;
    }
    let word = word.replace('\'', "");
    if let Some(digit) = DIGITS.iter().position(|own| *own == word) {
        return digit.to_string();
    }
    if let Some(index) = ORDINALS.iter().position(|own| *own == word) {
        return format!("{}{}", index + 1, ["st", "nd", "rd"].get(index).unwrap_or(&"th"));
    }
    let respelled = |stems: &'static str, british: &str, american: &str| {
        stems.split(' ').find_map(|stem| {
            Some(format!("{stem}{american}{}", word.strip_prefix(stem)?.strip_prefix(british)?))
        })
    };
    // No American word differs from another only in "ise" and "ize", so all of them can be written one way.
    let with_z =
        ["ise", "ised", "ises", "ising", "isation", "isations"].iter().find_map(|ending| {
            Some(format!(
                "{}iz{}",
                word.strip_suffix(ending).filter(|stem| stem.len() > 3)?,
                &ending[2..]
            ))
        });
    pairs(STEMS)
        .find_map(|(british, american)| {
            Some(format!(
                "{american}{}",
                word.strip_prefix(british)
                    .filter(|_| !word.starts_with(american) || british.len() > american.len())?
            ))
        })
        .or_else(|| respelled(BEFORE_OUR, "our", "or"))
        .or_else(|| respelled(BEFORE_RE, "re", "er"))
        .or_else(|| respelled(BEFORE_L, "l", "").filter(|word| !word.ends_with('y')))
        .or(with_z)
        .unwrap_or(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn style_makes_no_difference_and_other_words_do() {
        for (one, other, is_same) in [
            ("It's $135, Mr. Lee.", "it is one hundred and thirty five dollars mister lee", true),
            ("Um, at 11:30 AM on the 1st", "at eleven thirty a m on the first", true),
            ("My neighbour's grey theatre", "my neighbor's gray theater", true),
            ("We travelled, and I can't apologise.", "we traveled and i cannot apologize", true),
            ("3 of 1,200", "three of twelve hundred", true),
            ("$135", "one hundred and thirty four dollars", false),
            ("4.9", "forty nine", false),
            ("four", "for", false),
            ("tour", "tor", false),
        ] {
            assert_eq!(
                standard_words(one) == standard_words(other),
                is_same,
                "{:?}",
                standard_words(one)
            );
        }
    }
}
