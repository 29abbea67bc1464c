//! E-mail and web addresses.

use super::groups;
use super::tokens::{TextTokens, Writing};
use crate::text::lexicon::{Lexicon, is_among};

/// Of the country codes that are also words, only "uk" and "us" are here.
const TOP_DOMAINS: &str = "com org net edu gov mil io ai co uk de fr es nl pt ca au nz ie ch se dk fi pl eu \
    jp cn br za info biz dev app tv us example";
pub const MAIL_HOSTS: &str =
    "gmail googlemail hotmail outlook yahoo icloud aol msn protonmail proton gmx fastmail";
/// After one of these, "NAME at HOST" is an e-mail address.
pub const MAIL_WORDS: &str = "email e-mail mail emails address write contact reach send forward cc";
/// These come before "at" and a web address.
pub const NO_MAILBOX: &str = "online website site available found visit visiting located live lives looking looked \
    up out more information details register apply shop";
const MAX_TOKENS: usize = 80;

pub struct FoundAddress {
    pub writing: Writing,
    pub is_mail: bool,
}

/// Returns the addresses in order.
pub fn find(tokens: &TextTokens) -> Vec<FoundAddress> {
    let (mut found, mut at, mut floor) = (Vec::new(), 0, 0);
    while at < tokens.len() {
        match address_around(tokens, at, floor.max(at.saturating_sub(MAX_TOKENS))) {
            Some(address) => {
                (at, floor) = (address.writing.end(), address.writing.end());
                found.push(address);
            }
            None => at += 1,
        }
    }
    found
}

/// Returns the address whose host has a top-level domain at this token. It begins no earlier than `floor`.
fn address_around(tokens: &TextTokens, at: usize, floor: usize) -> Option<FoundAddress> {
    let key = tokens.key(at);
    let is_dotted = key
        .rsplit_once('.')
        .is_some_and(|(name, top)| !name.is_empty() && is_among(top, TOP_DOMAINS));
    if key.contains('@') && key.len() > 1 {
        let (start, text) = extend_back(tokens, at, floor, key.into());
        let (end, text) = extend_host(tokens, at + 1, text);
        return Some(FoundAddress { writing: Writing::new(start..end, text), is_mail: true });
    }
    let (start, host, end) = match key {
        "dot" => {
            let (top, end) = top_domain(tokens, at + 1)?;
            let (start, name) = label_before(tokens, at, floor)
                .filter(|it| !is_among(&it.1, "the a am pm a.m p.m"))?;
            (start, format!("{name}.{top}"), end)
        }
        _ if is_dotted => {
            let start = (floor..at)
                .rev()
                .take_while(|&at| {
                    tokens.is_letter(at)
                        && tokens.is_linked(at + 1)
                        && !is_among(tokens.key(at), "a i")
                })
                .last()
                .unwrap_or(at);
            (start, String::from_iter((start..=at).map(|at| tokens.key(at))), at + 1)
        }
        _ => return None,
    };
    let (start, host) = extend_back(tokens, start, floor, host);
    let (end, host) = extend_host(tokens, end, host);
    if let Some((start, mailbox)) =
        mailbox(tokens, start, floor).filter(|_| !host.starts_with("www"))
    {
        let is_sure = mailbox.contains(|c: char| !c.is_alphabetic())
            || tokens.is_letter(start)
            || is_among(host.split('.').next()?, MAIL_HOSTS)
            || (tokens.is_capitalised(start) && tokens.is_linked(start))
            || is_among(&mailbox, "info support sales help admin contact office hello")
            || tokens.follows(start, 8, MAIL_WORDS);
        if is_sure {
            return Some(FoundAddress {
                writing: Writing::new(start..end, format!("{mailbox}@{host}")),
                is_mail: true,
            });
        }
    }
    Some(FoundAddress { writing: web_address(tokens, start, end, floor, host), is_mail: false })
}

/// Joins the words of a name such as "shopping underscore cart".
pub fn write_identifier(tokens: &TextTokens, at: usize) -> Option<Writing> {
    let (mut text, mut end) = (tokens.get(at)?.original.to_owned(), at + 1);
    while tokens.linked(end) == "underscore" && tokens.is_linked(end + 1) {
        (text, end) = (format!("{text}_{}", tokens.get(end + 1)?.original), end + 2);
    }
    // It is also a verb, as in "to underscore the point".
    let is_ordinary = |at: usize| Lexicon::english().is_common(tokens.key(at));
    let is_verb = is_ordinary(at)
        || is_ordinary(at + 2)
        || tokens.key(at).ends_with('s')
        || tokens.key(at).ends_with("ly");
    (end > at + 1 && !is_verb).then(|| Writing::new(at..end, text))
}

fn web_address(
    tokens: &TextTokens,
    mut start: usize,
    mut end: usize,
    floor: usize,
    mut text: String,
) -> Writing {
    while tokens.linked(end) == "slash"
        && let Some((after, part)) = label_after(tokens, end + 1)
    {
        (end, text) = (after, format!("{text}/{part}"));
    }
    let has_scheme = start >= floor + 4
        && [3, 2, 1].map(|back| tokens.key(start - back)) == ["colon", "slash", "slash"];
    if let Some((first, scheme)) =
        has_scheme.then(|| label_before(tokens, start - 3, floor)).flatten()
    {
        (start, text) = (first, format!("{scheme}://{text}"));
    }
    Writing::new(start..end, text)
}

fn mailbox(tokens: &TextTokens, host: usize, floor: usize) -> Option<(usize, String)> {
    let at = host.checked_sub(1).filter(|&at| tokens.key(at) == "at")?;
    let (start, name) = label_before(tokens, at, floor)?;
    let (start, name) = extend_back(tokens, start, floor, name);
    (!is_among(&name, "us me it them him her you is are") && !is_among(&name, NO_MAILBOX))
        .then_some((start, name))
}

fn separator(key: &str) -> Option<&'static str> {
    [("dot", "."), ("underscore", "_"), ("dash", "-"), ("hyphen", "-")]
        .iter()
        .find(|it| it.0 == key)
        .map(|it| it.1)
}

/// Puts the labels that are joined to it before a `text` that begins at the token `start`.
fn extend_back(
    tokens: &TextTokens,
    mut start: usize,
    floor: usize,
    mut text: String,
) -> (usize, String) {
    while let Some(mark) = start.checked_sub(1).and_then(|at| separator(tokens.key(at)))
        && let Some((first, label)) = label_before(tokens, start - 1, floor)
    {
        (start, text) = (first, format!("{label}{mark}{text}"));
    }
    (start, text)
}

/// Adds further domains, as in "dot co dot uk".
fn extend_host(tokens: &TextTokens, mut end: usize, mut text: String) -> (usize, String) {
    while tokens.key(end) == "dot"
        && let Some((top, after)) = top_domain(tokens, end + 1)
    {
        (end, text) = (after, format!("{text}.{top}"));
    }
    (end, text)
}

fn top_domain(tokens: &TextTokens, at: usize) -> Option<(String, usize)> {
    let letters = (at..at + 5).take_while(|&at| tokens.is_letter(at)).count();
    let spelled =
        |count: usize| (String::from_iter((at..at + count).map(|at| tokens.key(at))), at + count);
    let is_known = |name: &str| name.split('.').all(|part| is_among(part, TOP_DOMAINS));
    // The last letter may be the word "a" or "I", and any two letters may be a country.
    let counts = [letters.max(1)]
        .into_iter()
        .chain(letters.checked_sub(1).filter(|&last| is_among(tokens.key(at + last), "a i")));
    counts.map(spelled).find(|(name, _)| {
        is_known(name) || (letters == 2 && name.len() == 2 && tokens.key(at + 2) != "dot")
    })
}

/// Reads backwards a name that ends before the token `end`. It has letters and digits, and at most one word.
fn label_before(tokens: &TextTokens, end: usize, floor: usize) -> Option<(usize, String)> {
    let (mut start, mut text, mut has_word) = (end, String::new(), false);
    while start > floor
        && (start == end
            || matches!(tokens.closing(start - 1), "" | ",")
            || tokens.is_letter(start - 1))
    {
        let key = tokens.key(start - 1);
        let digits = (start.saturating_sub(3).max(floor)..start).find_map(|at| {
            groups::group(tokens, at).filter(|it| it.tokens.end == start && !tokens.is_letter(at))
        });
        let is_word = !has_word
            && separator(key).is_none()
            && !is_among(key, "at slash colon")
            && text.bytes().all(|byte| byte.is_ascii_digit());
        let (first, part) = match digits {
            Some(group) if !has_word => (group.tokens.start, group.digits),
            _ if tokens.is_letter(start - 1) && !(has_word && is_among(key, "a i")) => {
                (start - 1, key.into())
            }
            _ if is_word
                && !key.is_empty()
                && (text.is_empty() || !Lexicon::english().is_common(key)) =>
            {
                has_word = true;
                (start - 1, key.into())
            }
            _ => break,
        };
        (start, text) = (first, part + &text);
    }
    (start < end).then_some((start, text))
}

fn label_after(tokens: &TextTokens, start: usize) -> Option<(usize, String)> {
    let letters = (start..tokens.len())
        .take_while(|&at| tokens.is_letter(at) && tokens.is_linked(at))
        .count();
    let end = start + letters.max(1);
    tokens.is_linked(start).then(|| (end, String::from_iter((start..end).map(|at| tokens.key(at)))))
}
