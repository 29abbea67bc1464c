//! Expands rules into an automaton over letters, in which a space follows every word.

use std::collections::HashMap;

use super::rules::{Expansion, MAX_STATES, Rule, too_large};
use crate::resources::spelling::Alphabet;
use crate::resources::{ResourceError, Respellings};
use crate::search::Cost;

pub(super) const START: u32 = 0;
pub(super) const ACCEPT: u32 = 1;
/// The limit on the nesting of rules and brackets, which are expanded by recursion on the stack.
const DEEPEST_EXPANSION: usize = 1000;

#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub byte: Option<u8>,
    pub next: u32,
    pub cost: Cost,
}

/// Returns each state's edges.
pub(super) fn expand(
    rules: &[Rule],
    alphabet: &Alphabet,
) -> Result<(Vec<Vec<Edge>>, Respellings), ResourceError> {
    let mut expander = RuleExpander {
        rules: rules.iter().map(|rule| (&rule.name[..], &rule.body)).collect(),
        alphabet,
        states: vec![Vec::new(); 2],
        respellings: Respellings::default(),
        open_rules: Vec::new(),
    };
    for rule in rules.iter().filter(|rule| rule.is_public) {
        expander.rule(&rule.name, 0, START, ACCEPT, 0)?;
    }
    Ok((expander.states, expander.respellings))
}

struct RuleExpander<'a> {
    rules: HashMap<&'a str, &'a Expansion>,
    alphabet: &'a Alphabet,
    states: Vec<Vec<Edge>>,
    respellings: Respellings,
    /// The rules that are being expanded, each with its start and end states.
    open_rules: Vec<(&'a str, u32, u32)>,
}

impl<'a> RuleExpander<'a> {
    /// Adds the paths from `from` to `to`. No new edge enters `from` or leaves `to`, except for a
    /// rule's recursion.
    fn connect(
        &mut self,
        expansion: &'a Expansion,
        from: u32,
        to: u32,
        depth: usize,
    ) -> Result<(), ResourceError> {
        if depth > DEEPEST_EXPANSION {
            return Err(ResourceError::new("its rules nest too deeply; simplify it"));
        }
        match expansion {
            Expansion::Words { text, line } => self.words(text, *line, from, to)?,
            Expansion::Rule { name, line } => self.rule(name, *line, from, to, depth)?,
            Expansion::Sequence(items) if items.is_empty() => self.edge(from, None, to, 0),
            Expansion::Sequence(items) => {
                let mut state = from;
                for (item, count) in items.iter().zip(1..) {
                    let next = if count == items.len() { to } else { self.new_state()? };
                    self.connect(item, state, next, depth + 1)?;
                    state = next;
                }
            }
            Expansion::Choice(options) => {
                for (cost, option) in options {
                    let start = self.new_state()?;
                    self.edge(from, None, start, *cost);
                    self.connect(option, start, to, depth + 1)?;
                }
            }
            Expansion::OneOrMore(item) => {
                let (start, end) = (self.new_state()?, self.new_state()?);
                [(from, start), (end, start), (end, to)]
                    .into_iter()
                    .for_each(|(a, b)| self.edge(a, None, b, 0));
                self.connect(item, start, end, depth + 1)?;
            }
        }
        Ok(())
    }

    fn rule(
        &mut self,
        name: &'a str,
        line: usize,
        from: u32,
        to: u32,
        depth: usize,
    ) -> Result<(), ResourceError> {
        let body = *self
            .rules
            .get(name)
            .ok_or_else(|| ResourceError::at_line(line, format!("<{name}> is not defined")))?;
        match self.open_rules.iter().find(|open| open.0 == name) {
            Some(&(_, start, end)) if end == to => self.edge(from, None, start, 0),
            Some(_) => {
                return Err(ResourceError::at_line(
                    line,
                    format!("<{name}> refers to itself other than at its end; use * or +"),
                ));
            }
            None => {
                let start = self.new_state()?;
                self.edge(from, None, start, 0);
                self.open_rules.push((name, start, to));
                self.connect(body, start, to, depth + 1)?;
                self.open_rules.pop();
            }
        }
        Ok(())
    }

    fn words(&mut self, text: &str, line: usize, from: u32, to: u32) -> Result<(), ResourceError> {
        let forms = self.alphabet.spoken_forms(text);
        let forms = forms.map_err(|why| {
            ResourceError::at_line(
                line,
                format!("`{}` cannot be used, as {why}; write it in words", text.escape_debug()),
            )
        })?;
        let written = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let written = written.trim_end_matches([',', '.', '?', '!', ';', ':']);
        for form in &forms {
            self.respellings.add(form, written);
            let mut state = from;
            for byte in form.bytes() {
                let next = self.new_state()?;
                self.edge(state, Some(byte), next, 0);
                state = next;
            }
            self.edge(state, Some(b' '), to, 0);
        }
        Ok(())
    }

    fn edge(&mut self, from: u32, byte: Option<u8>, next: u32, cost: Cost) {
        self.states[from as usize].push(Edge { byte, next, cost });
    }

    fn new_state(&mut self) -> Result<u32, ResourceError> {
        self.states.push(Vec::new());
        if self.states.len() > MAX_STATES {
            Err(too_large())
        } else {
            Ok(self.states.len() as u32 - 1)
        }
    }
}
