//! Parses the Java Speech Grammar Format 1.0. Tags are skipped, and imports are refused.

use std::collections::HashSet;

use super::rules::{Expansion, Rule};
use crate::resources::Flaw;
use crate::search::cost;

const DEEPEST_NESTING: usize = 100;
/// These end a word.
const SIGNS: &str = ";=|*+<>()[]{}/\"";

/// By its header, or else by a rule's definition.
pub(super) fn is_jsgf(text: &str) -> bool {
    text.lines().map(|line| line.trim_start().to_ascii_lowercase()).any(|line| {
        line.starts_with("#jsgf") || (line.starts_with("public <") && line.contains('='))
    })
}

pub(super) fn parse(text: &str) -> Result<Vec<Rule>, Flaw> {
    let (mut parser, mut rules) = (Parser { rest: text, line: 1 }, Vec::<Rule>::new());
    let mut names = HashSet::new();
    while parser.peek()?.is_some() {
        let is_public = match &parser.word().to_ascii_lowercase()[..] {
            "#jsgf" | "grammar" => {
                parser.take_until([';', '\n']);
                parser.expect(';')?;
                continue;
            }
            "import" => {
                return Err(
                    parser.flaw("imports are not supported; copy those rules into this file")
                );
            }
            "public" => true,
            "" => false,
            other => {
                return Err(
                    parser.flaw(format!("expected a rule such as `<name> = …;`, not `{other}`"))
                );
            }
        };
        parser.expect('<')?;
        let name = parser.rule_name()?;
        if !names.insert(name.clone()) {
            return Err(parser.flaw(format!("<{name}> is defined twice")));
        }
        parser.expect('=')?;
        rules.push(Rule { name, is_public, body: parser.choice(';', 0)? });
    }
    if !rules.iter().any(|rule| rule.is_public) {
        return Err(Flaw::whole("no rule is public; put `public` before those that can be spoken"));
    }
    Ok(rules)
}

struct Parser<'a> {
    rest: &'a str,
    line: usize,
}

impl<'a> Parser<'a> {
    /// Alternatives, and then `closing`.
    fn choice(&mut self, closing: char, depth: usize) -> Result<Expansion, Flaw> {
        if depth > DEEPEST_NESTING {
            return Err(self.flaw(format!("brackets nest more than {DEEPEST_NESTING} deep")));
        }
        let mut weighted = Vec::new();
        while weighted.is_empty() || self.eat('|')? {
            weighted.push((self.weight()?, self.sequence(depth)?));
        }
        self.expect(closing)?;
        // The likeliest is free, so that a grammar without weights favours no sentence.
        let most = weighted.iter().map(|(weight, _)| *weight).fold(0.0, f32::max);
        let possible = weighted.into_iter().filter(|(weight, _)| *weight > 0.0);
        Ok(Expansion::Choice(
            possible.map(|(weight, body)| (cost(most.ln() - weight.ln()), body)).collect(),
        ))
    }

    fn weight(&mut self) -> Result<f32, Flaw> {
        if !self.eat('/')? {
            return Ok(1.0);
        }
        let weight =
            self.take_until(['/', '\n']).trim().trim_end_matches(['f', 'F']).parse::<f32>();
        self.expect('/')?;
        weight
            .ok()
            .filter(|weight| (0.0..f32::MAX).contains(weight))
            .ok_or_else(|| self.flaw("a weight must be a number from 0 up"))
    }

    fn sequence(&mut self, depth: usize) -> Result<Expansion, Flaw> {
        let mut items = Vec::new();
        while let Some(item) = self.item(depth)? {
            items.push(self.repeated(item)?);
        }
        if items.is_empty() {
            return Err(self.flaw("expected a word, a rule or a bracket"));
        }
        Ok(Expansion::Sequence(items))
    }

    fn item(&mut self, depth: usize) -> Result<Option<Expansion>, Flaw> {
        Ok(Some(if self.eat('(')? {
            self.choice(')', depth + 1)?
        } else if self.eat('[')? {
            optional(self.choice(']', depth + 1)?)
        } else if self.eat('<')? {
            match self.rule_name()? {
                name if name == "NULL" => Expansion::Sequence(Vec::new()),
                name if name == "VOID" => Expansion::Choice(Vec::new()),
                name => Expansion::Rule { name, line: self.line },
            }
        } else if self.eat('"')? {
            Expansion::Words { line: self.line, text: self.quoted('"')? }
        } else {
            match self.word() {
                "" => return Ok(None),
                word => Expansion::Words { text: word.into(), line: self.line },
            }
        }))
    }

    /// Takes the operators and tags after an item.
    fn repeated(&mut self, mut item: Expansion) -> Result<Expansion, Flaw> {
        let (mut repeats, mut is_optional) = (false, false);
        loop {
            if self.eat('*')? {
                (repeats, is_optional) = (true, true);
            } else if self.eat('+')? {
                repeats = true;
            } else if self.eat('{')? {
                self.quoted('}')?;
            } else {
                break;
            }
        }
        if repeats {
            item = Expansion::OneOrMore(Box::new(item));
        }
        Ok(if is_optional { optional(item) } else { item })
    }

    /// After its `<`, and without the grammar's name.
    fn rule_name(&mut self) -> Result<String, Flaw> {
        let name = self.take_until(['>', ';', '\n']).trim();
        self.expect('>')?;
        Ok(name.rsplit('.').next().unwrap_or(name).into())
    }

    /// The text up to `closing`, with backslash escapes.
    fn quoted(&mut self, closing: char) -> Result<String, Flaw> {
        let (mut text, line) = (String::new(), self.line);
        loop {
            text += self.take_until([closing, '\\']);
            let mut signs = self.rest.chars();
            match (signs.next(), signs.next()) {
                (Some('\\'), Some(escaped)) => text += &self.take(1 + escaped.len_utf8())[1..],
                (Some(sign), _) if sign == closing => return self.expect(closing).map(|()| text),
                _ => return Err(Flaw::at(line, format!("the closing `{closing}` is missing"))),
            }
        }
    }

    fn word(&mut self) -> &'a str {
        self.take(
            self.rest
                .find(|sign: char| sign.is_whitespace() || SIGNS.contains(sign))
                .unwrap_or(self.rest.len()),
        )
    }

    fn expect(&mut self, sign: char) -> Result<(), Flaw> {
        if self.eat(sign)? {
            return Ok(());
        }
        let found = self.peek()?.map_or("the end of the file".into(), |found| format!("`{found}`"));
        Err(self.flaw(format!("expected `{sign}`, not {found}")))
    }

    fn eat(&mut self, sign: char) -> Result<bool, Flaw> {
        let is_next = self.peek()? == Some(sign);
        self.take(usize::from(is_next));
        Ok(is_next)
    }

    /// Skips space and comments.
    fn peek(&mut self) -> Result<Option<char>, Flaw> {
        loop {
            self.take(self.rest.len() - self.rest.trim_start().len());
            if self.rest.starts_with("//") {
                self.take_until(['\r', '\n']);
            } else if let Some(comment) = self.rest.strip_prefix("/*") {
                self.take(
                    comment.find("*/").ok_or_else(|| self.flaw("the closing `*/` is missing"))? + 4,
                );
            } else {
                return Ok(self.rest.chars().next());
            }
        }
    }

    fn take_until<const N: usize>(&mut self, signs: [char; N]) -> &'a str {
        self.take(self.rest.find(signs).unwrap_or(self.rest.len()))
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(bytes);
        self.line += taken.matches('\n').count();
        taken
    }

    fn flaw(&self, problem: impl std::fmt::Display) -> Flaw {
        Flaw::at(self.line, problem)
    }
}

fn optional(item: Expansion) -> Expansion {
    Expansion::Choice(vec![(0, item), (0, Expansion::Sequence(Vec::new()))])
}
