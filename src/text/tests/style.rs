use std::collections::VecDeque;

use super::{assert_cases, finals, options, transcript};
use crate::hypothesis::TextStage;
use crate::text::OptionsStage;
use crate::{Alternative, Event, Replacements};

#[test]
fn a_pause_within_a_sentence_gets_no_full_stop() {
    assert_cases("sentences", "
        Make an entry for. | Friday at noon ~ Make an entry for Friday at noon.
        We went to the. ||| Station, and. | Then we left. ~ We went to the station, and then we left.
        That is what I was looking for. | It was late.
        It was rather good. | and cheap. ~ It was rather good and cheap.
        It was late. | and we left | We were tired ~ It was late. And we left. We were tired.
        We met Dr. Patel of the U.S. army on St. James Street. it rained. ~ We met Dr. Patel of the U.S. army on St. James Street. It rained.
        i think it is on monday | and not before ||| can you come ~ I think it is on Monday and not before. Can you come?
        iPhone sales chose plan A.
        @de Wir gehen zum. | Bahnhof und. | Die Fähre legt an. ~ Wir gehen zum Bahnhof und die Fähre legt an.
    ");
}

#[test]
fn fillers_and_stutters_go_and_the_punctuation_is_mended() {
    assert_cases(
        "no_fillers",
        "
        Um, we sold the, uh, boats. ~ We sold the boats.
        So, um, it was, uh, late, um. ~ So, it was late.
        It was late, uh, but we left. | Um. | Uh, yes. ~ It was late, but we left. Yes.
        I I think the, the, the cost in the, in the end ~ I think the cost in the end
        We w- want it for f | Friday ~ We want it for Friday
        He had had very very little, and knew that that was all.
        if i told you you would log in in the morning
        It is what it is, it is fine, uh huh, and a a r o n went to the er last night.
        He said, \"Um, no.\" ~ He said, \"No.\"
        If I told you, you would go to the ER.
        five five five, x a a, and the b button
        @de Er kommt um acht, ähm, oder später. ~ Er kommt um acht, oder später.
    ",
    );
}

#[test]
fn paragraphs_begin_at_long_pauses_between_sentences() {
    assert_cases("paragraphs", "
        It rained. | We left. |||| The sun came out, and |||| we stayed. ~ It rained. We left.¶¶The sun came out, and we stayed.
        it is 4532 1851 |||| 7283 9365
        it rained |||| we left ~ it rained¶¶we left
    ");
    let lecture = transcript(&"This is one more sentence of eight words. ".repeat(100))
        .rewritten(&options("paragraphs"));
    assert!(lecture.text().split("\n\n").all(|paragraph| paragraph.split(' ').count() <= 160));
}

#[test]
fn spoken_punctuation() {
    assert_cases("dictation", "
        dear anna comma new line how are you question mark new paragraph we are well period ~ Dear anna,¶How are you?¶¶We are well.
        Dear Anna, comma, it rained. | Full stop. | New line. | she said open quote well hyphen known close quote ~ Dear Anna, it rained.¶She said \"well-known\"
        At nine a m period next topic new line new line colon cancer ~ At nine a m. Next topic¶¶Colon cancer
        A new line of work for the billing period
    ");
}

#[test]
fn replacements_take_whole_words_and_keep_the_punctuation() {
    let rules = "replace=post gress => Postgres\npost => mail\nyork => New York\nsee plus plus => C++\nyou know =>\n747 => Jumbo";
    assert_cases(
        &format!("{rules}&numerals"),
        "
        Post it to \"post gress\", not the postman. ~ Mail it to \"Postgres\", not the postman.
        york's code is in see plus | plus you know. ~ New York's code is in C++.
        a seven forty seven by post. Gress is next. ~ a Jumbo by mail. Gress is next.
    ",
    );
    let clean = Replacements::parse("a, b => c\nd => e").unwrap();
    assert_eq!(Replacements::parse("# Mine\r\n\r\n\"a, b  ->  c\"\r\n d\te \r\n").unwrap(), clean);
    assert_eq!(
        Replacements::parse("a => b\nc = d").unwrap_err(),
        "line 2: write it as `heard => written`"
    );
}

#[test]
fn a_held_final_is_shown_and_comes_when_its_time_is_up_or_its_turn_ends() {
    let segment = transcript("It is five five five").segments.remove(0);
    let end_of_turn = Event::TurnEnd { start: 0.0, end: segment.end, heard: 3.0 };
    for ends_turn in [false, true] {
        let (mut stage, mut out) =
            (OptionsStage::new(&options("numerals"), Some("en")).live(false), VecDeque::new());
        stage.rewrite(Event::Final(segment.clone()), &mut out);
        stage.expire(segment.end + 3.0, &mut out);
        assert!(
            matches!(out.pop_front(), Some(Event::Partial(it)) if it.text == "It is 555" && it.words.is_empty())
        );
        assert!(out.is_empty() && stage.is_holding());
        if ends_turn {
            stage.rewrite(end_of_turn.clone(), &mut out);
            assert_eq!(out.pop_back(), Some(end_of_turn.clone()));
        } else {
            stage.expire(segment.end + 4.0, &mut out);
        }
        assert_eq!(finals(out.into())[0].text, "It is 555");
    }
}

#[test]
fn alternatives_are_rewritten_and_joined_like_the_best_text() {
    let mut plain = transcript("five five | five six");
    for (segment, other) in plain.segments.iter_mut().zip([("nine five", -2.0), ("five two", -1.0)])
    {
        let texts = [(&segment.text[..], 0.0), other, ("x", -9.0)];
        segment.alternatives =
            texts.map(|(text, score)| Alternative { text: text.into(), score }).into();
    }
    let written = plain.rewritten(&options("numerals"));
    assert!(
        written.segments[0].alternatives.iter().map(|it| &it.text).eq(["5556", "5552", "9556"])
    );
}

#[test]
fn a_change_of_speaker_ends_a_sentence_and_a_number_but_leaks_no_card() {
    let rewrite = |text, query| {
        let mut spoken = super::transcript(text);
        for (segment, speaker) in spoken.segments.iter_mut().zip(["S1", "S2"]) {
            segment.words.iter_mut().for_each(|word| word.speaker = Some(speaker.into()));
            segment.speaker = Some(speaker.into());
        }
        spoken.rewritten(&super::options(query)).to_text(&Default::default())
    };
    assert_eq!(
        rewrite("we need twenty | five people came today", "readable"),
        "S1: We need 20.\n\nS2: Five people came today.\n"
    );
    let card = "it is four five three two one eight five one | seven two eight three nine three six five thanks";
    assert_eq!(rewrite(card, "redact=card"), "S1: it is [card]\n\nS2: thanks\n");
}
