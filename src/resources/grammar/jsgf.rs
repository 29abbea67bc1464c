//! Parses the Java Speech Grammar Format 1.0. Tags are skipped, and imports are refused.

use std::collections::HashSet;

use super::rules::{Expansion, Rule};
use crate::resources::ResourceError;
use crate::search::cost;

const DEEPEST_NESTING: usize = 100;
/// These characters end a word.
const DELIMITERS: &str = ";=|*+<>()[]{}/\"";

/// Recognises JSGF by its header, or else by a public rule's definition.
pub(super) fn is_jsgf(text: &str) -> bool {
    text.lines().map(|line| line.trim_start().to_ascii_lowercase()).any(|line| {
        line.starts_with("#jsgf") || (line.starts_with("public <") && line.contains('='))
    })
}

pub(super) fn parse(text: &str) -> Result<Vec<Rule>, ResourceError> {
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
                    parser.error("imports are not supported; copy those rules into this file")
                );
            }
            "public" => true,
            "" => false,
            other => {
                return Err(
                    parser.error(format!("expected a rule such as `<name> = …;`, not `{other}`"))
                );
            }
        };
        parser.expect('<')?;
        let name = parser.rule_name()?;
        if !names.insert(name.clone()) {
            return Err(parser.error(format!("<{name}> is defined twice")));
        }
        parser.expect('=')?;
        rules.push(Rule { name, is_public, body: parser.choice(';', 0)? });
    }
    if !rules.iter().any(|rule| rule.is_public) {
        return Err(ResourceError::new(
            "no rule is public; put `public` before those that can be spoken",
        ));
    }
    Ok(rules)
}

struct Parser<'a> {
    rest: &'a str,
    line: usize,
}

impl<'a> Parser<'a> {
    /// Parses alternatives, and then the `closing` character.
    fn choice(&mut self, closing: char, depth: usize) -> Result<Expansion, ResourceError> {
        if depth > DEEPEST_NESTING {
            return Err(self.error(format!("brackets nest more than {DEEPEST_NESTING} deep")));
        }
        let mut weighted = Vec::new();
        while weighted.is_empty() || self.eat('|')? {
            weighted.push((self.weight()?, self.sequence(depth)?));
        }
        self.expect(closing)?;
        // The likeliest alternative costs nothing, so that a grammar without weights favours no
        // sentence.
        let most = weighted.iter().map(|(weight, _)| *weight).fold(0.0, f32::max);
        let possible = weighted.into_iter().filter(|(weight, _)| *weight > 0.0);
        Ok(Expansion::Choice(
            possible.map(|(weight, body)| (cost(most.ln() - weight.ln()), body)).collect(),
        ))
    }

    fn weight(&mut self) -> Result<f32, ResourceError> {
        if !self.eat('/')? {
            return Ok(1.0);
        }
        let weight =
            self.take_until(['/', '\n']).trim().trim_end_matches(['f', 'F']).parse::<f32>();
        self.expect('/')?;
        weight
            .ok()
            .filter(|weight| (0.0..f32::MAX).contains(weight))
            .ok_or_else(|| self.error("a weight must be a number from 0 up"))
    }

    fn sequence(&mut self, depth: usize) -> Result<Expansion, ResourceError> {
        let mut items = Vec::new();
        while let Some(item) = self.item(depth)? {
            items.push(self.repeated(item)?);
        }
        if items.is_empty() {
            return Err(self.error("expected a word, a rule or a bracket"));
        }
        Ok(Expansion::Sequence(items))
    }

    fn item(&mut self, depth: usize) -> Result<Option<Expansion>, ResourceError> {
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

    /// Parses the operators and tags after an item.
    fn repeated(&mut self, mut item: Expansion) -> Result<Expansion, ResourceError> {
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

    /// Parses a rule's name after its `<`, and drops the grammar's name from it.
    fn rule_name(&mut self) -> Result<String, ResourceError> {
        let name = self.take_until(['>', ';', '\n']).trim();
        self.expect('>')?;
        Ok(name.rsplit('.').next().unwrap_or(name).into())
    }

    /// Parses the text up to `closing`, with backslash escapes.
    fn quoted(&mut self, closing: char) -> Result<String, ResourceError> {
        let (mut text, line) = (String::new(), self.line);
        loop {
            text += self.take_until([closing, '\\']);
            let mut symbols = self.rest.chars();
            match (symbols.next(), symbols.next()) {
                (Some('\\'), Some(escaped)) => text += &self.take(1 + escaped.len_utf8())[1..],
                (Some(symbol), _) if symbol == closing => {
                    return self.expect(closing).map(|()| text);
                }
                _ => {
                    return Err(ResourceError::at_line(
                        line,
                        format!("the closing `{closing}` is missing"),
                    ));
                }
            }
        }
    }

    fn word(&mut self) -> &'a str {
        self.take(
            self.rest
                .find(|symbol: char| symbol.is_whitespace() || DELIMITERS.contains(symbol))
                .unwrap_or(self.rest.len()),
        )
    }

    fn expect(&mut self, symbol: char) -> Result<(), ResourceError> {
        if self.eat(symbol)? {
            return Ok(());
        }
        let found = self.peek()?.map_or("the end of the file".into(), |found| format!("`{found}`"));
        Err(self.error(format!("expected `{symbol}`, not {found}")))
    }

    fn eat(&mut self, symbol: char) -> Result<bool, ResourceError> {
        let is_next = self.peek()? == Some(symbol);
        self.take(usize::from(is_next));
        Ok(is_next)
    }

    /// Skips white space and comments, and returns the next character.
    fn peek(&mut self) -> Result<Option<char>, ResourceError> {
        loop {
            self.take(self.rest.len() - self.rest.trim_start().len());
            if self.rest.starts_with("//") {
                self.take_until(['\r', '\n']);
            } else if let Some(comment) = self.rest.strip_prefix("/*") {
                self.take(
                    comment.find("*/").ok_or_else(|| self.error("the closing `*/` is missing"))?
                        + 4,
                );
            } else {
                return Ok(self.rest.chars().next());
            }
        }
    }

    fn take_until<const N: usize>(&mut self, symbols: [char; N]) -> &'a str {
        self.take(self.rest.find(symbols).unwrap_or(self.rest.len()))
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(bytes);
        self.line += taken.matches('\n').count();
        taken
    }

    fn error(&self, problem: impl std::fmt::Display) -> ResourceError {
        ResourceError::at_line(self.line, problem)
    }
}

fn optional(item: Expansion) -> Expansion {
    Expansion::Choice(vec![(0, item), (0, Expansion::Sequence(Vec::new()))])
}
