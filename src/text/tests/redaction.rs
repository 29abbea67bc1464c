use std::collections::VecDeque;

use super::{assert_cases, finals, options, play, transcript};
use crate::hypothesis::TextStage;
use crate::text::OptionsStage;
use crate::text::numerals::tokens::{Lexeme, word_for};
use crate::{Alternative, Event};

#[test]
fn each_kind_is_hidden_as_words_or_digits_and_the_rest_stays() {
    assert_cases("redact=all", "
        It is 4532-0151-1283-0366, thanks. ~ It is [card], thanks.
        Call five five five, zero one nine nine today. ~ Call [phone] today.
        Call (555) 010-0199 or +44 20 7946 0958 ~ Call [phone] or [phone]
        The code is AB123456, and I live in 70023. ~ The code is [number], and I live in [number].
        Write to john dot smith at example dot com or anna@example.org. ~ Write to [email] or [email].
        Well, shit, that's fucking late in Scunthorpe. ~ Well, ****, that's **** late in Scunthorpe.
        In 1998 we paid $1,234.56 for twenty five thousand boats, or 12,500,000 more at 11:30.
        my email is john smith at acme corp dot com thanks ~ my email is [email] thanks
        It's John Smith. | At Gmail. Com. ~ It's [email].
        @fr jean point dupont arobase gmail point com ~ [email]
        \"Fuck,\" said the dickheads to the shitake. ~ \"****,\" said the **** to the shitake.
        from nine thirty to ten thirty it went from 250 to 375 on March 15, 2024
        In 1776, 1789 and 1812, on 12/25/2024 and in the 2019-2020 season
        My number is 5:55 0199. ~ My number is [phone].
        enter four five three two one pound ~ enter [number] pound
        One of them left in twenty nineteen, see example dot com
        @de Die Nummer ist null drei null zwo, zwölf vierunddreißig sechsundfünfzig. ~ Die Nummer ist [phone].
        @pl Numer to pięć pięć pięć zero jeden dziewięć dziewięć ~ Numer to [phone]
    ");
    assert_cases("redact=card", "
        your card was charged forty five ninety nine, and the security team has 150 staff
        the c v v is one two three |||||||||| and it expires 09.27. ~ the c v v is [card] and it expires [card].
        4532. |||||||| 1999. |||||||| 1283. |||||||| It's 123. ~ [card]. [card]. [card]. It's [card].
        It is 3782, let me turn it over, 822463, and there is one more bit, 10005. ~ It is [card], let me turn it over, [card], and there is one more bit, [card].
        My phone is 555-0199 and the zip code is seven zero zero two three.
        The card is 4532 ||||||||| please wait while I look ||||||||| 0151, and the security code is one two three. ~ The card is [card] please wait while I look [card], and the security code is [card].
    ");
}

/// Reads two digits or more in one of the ways in which people do.
fn reading(digits: &[usize], rng: &mut fastrand::Rng) -> String {
    const TEENS: &str =
        "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen";
    const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";
    let nth = |list: &str, index: usize| list.split(' ').nth(index).unwrap().to_owned();
    let single = |digit: &usize| {
        if *digit == 0 && digits.len().is_multiple_of(2) { "oh" } else { word_for(*digit) }
    };
    let singles =
        |digits: &[usize], separator| Vec::from_iter(digits.iter().map(single)).join(separator);
    let pair = |digits: &[usize], separator: &str| match *digits {
        [1, unit] => nth(TEENS, unit),
        [tens @ 2..10, 0] => nth(TENS, tens - 2),
        [tens @ 2..10, unit] => format!("{}{separator}{}", nth(TENS, tens - 2), word_for(unit)),
        _ => singles(digits, " "),
    };
    let doubled = |digits: &[usize]| match digits {
        [first, second] if first == second => format!("double {}", single(first)),
        _ => singles(digits, " "),
    };
    let written = |separator| Vec::from_iter(digits.iter().map(usize::to_string)).join(separator);
    match (rng.usize(..9), digits) {
        (0, _) => singles(digits, ", "),
        (1, _) => written(""),
        (2, _) => written(["-", " "][rng.usize(..2)]),
        (3 | 4, _) => {
            Vec::from_iter(digits.chunks(2).map(|it| pair(it, ["-", " "][rng.usize(..2)])))
                .join(" ")
        }
        (5, _) => Vec::from_iter(digits.chunks(2).map(doubled)).join(" "),
        (6, &[thousands @ 1..10, hundreds @ 1..10, 1..10, _]) => {
            format!(
                "{} thousand {} hundred and {}",
                word_for(thousands),
                word_for(hundreds),
                pair(&digits[2..], " ")
            )
        }
        _ => singles(digits, " "),
    }
}

#[test]
fn a_seeded_card_number_in_any_reading_is_in_no_event() {
    let between = [
        " ",
        " ",
        ", ",
        ". | ",
        " || ",
        " ||||| ",
        " um ",
        ", uh, | ",
        " dash ",
        " and then ",
        " | Okay. | ",
        " | mhm | yes it's ",
    ];
    for seed in 0..400 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let sizes = [
            &[4, 4, 4, 4][..],
            &[4, 6, 5],
            &[2; 8],
            &[16],
            &[8, 8],
            &[4, 4, 4, 4, 3],
            &[3, 3, 3, 4],
        ][rng.usize(..7)];
        let mut spoken = String::from(["It is ", "", "Sure. | "][rng.usize(..3)]);
        for (index, &size) in sizes.iter().enumerate() {
            let digits = Vec::from_iter(
                (0..size).map(|at| if index + at == 0 { rng.usize(3..7) } else { rng.usize(..10) }),
            );
            spoken.extend([
                if index == 0 { "" } else { between[rng.usize(..between.len())] },
                &reading(&digits, rng),
            ]);
        }
        let mut plain = transcript(
            &(spoken.clone() + [".", " thanks a lot", " | Did you get that?"][rng.usize(..3)]),
        );
        for segment in &mut plain.segments {
            segment.alternatives = [segment.text.clone(), format!("{} x", segment.text)]
                .map(|text| Alternative { text, score: 0.0 })
                .into();
        }
        let query =
            ["redact=card", "redact=card&readable", "redact=number&numerals"][rng.usize(..3)];
        let stored = plain
            .rewritten(&options("readable"))
            .rewritten(&options(query))
            .segments
            .into_iter()
            .map(Event::Final);
        for event in play(&plain, &options(query), rng).into_iter().chain(stored) {
            let json = serde_json::to_value(&event).unwrap();
            let texts = Vec::from_iter(
                json.to_string().split('"').skip(1).step_by(2).map(str::to_lowercase),
            )
            .join(" ");
            let mut words = texts.split(|c: char| !c.is_alphanumeric());
            let is_number = |word: &str| Lexeme::of(word) != Lexeme::Other || word == "oh";
            assert!(!words.any(is_number), "{seed}: {spoken}: {json}");
        }
    }
}

#[test]
fn a_flush_between_the_groups_of_a_card_gives_none_away() {
    let (mut stage, mut out) =
        (OptionsStage::new(&options("redact=card"), Some("en")), VecDeque::new());
    for segment in
        transcript("It is 4532 | zero one five one | 1283 | 0366 and that was all of it | in 2019")
            .segments
    {
        stage.rewrite(Event::Final(segment), &mut out);
        stage.flush(&mut out);
    }
    let texts = Vec::from_iter(finals(out.into()).into_iter().map(|segment| segment.text));
    assert_eq!(
        texts,
        ["It is [card]", "[card]", "[card]", "[card] and that was all of it", "in 2019"]
    );
}

#[test]
fn no_partial_has_a_part_of_an_address_or_a_swear_word() {
    let plain = transcript(
        "Please write to the office, damn it, or to john dot smith | at example dot com before the ferry leaves today",
    );
    let events = play(&plain, &options("redact=email,profanity"), &mut fastrand::Rng::with_seed(0));
    let all = serde_json::to_string(&events).unwrap();
    assert!(["john", "smith", "example", "damn"].iter().all(|word| !all.contains(word)), "{all}");
    assert_eq!(
        finals(events)[0].text,
        "Please write to the office, **** it, or to [email] before the ferry leaves today"
    );
}
