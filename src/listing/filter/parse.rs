//! Turns a filter's text into terms.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::iter::Peekable;

use regex::{Regex, RegexBuilder};

use super::Term;
use crate::listing::column::{self, Column, Kind, UnknownColumn};
use crate::model::text::Text;
use crate::model::units;

/// This also bounds how deeply terms can nest.
const LONGEST: usize = 500;

const OPERATORS: [(&str, Operator); 8] = [
    ("!=", Operator::IsNot),
    (">=", Operator::Compare(&[Greater, Equal])),
    ("<=", Operator::Compare(&[Less, Equal])),
    ("==", Operator::Is),
    ("=", Operator::Is),
    (">", Operator::Compare(&[Greater])),
    ("<", Operator::Compare(&[Less])),
    ("~", Operator::Matches),
];

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum FilterError {
    #[error("a filter may have {LONGEST} characters at most")]
    TooLong,
    #[error("the parentheses do not pair up")]
    Unbalanced,
    #[error("a term is missing")]
    MissingTerm,
    #[error(transparent)]
    Column(#[from] UnknownColumn),
    #[error("`{column}` needs {expected}, not `{value}`")]
    Value { column: &'static str, value: Text, expected: &'static str },
    #[error("`{0}` holds words: use =, != or ~")]
    NotANumber(&'static str),
    #[error("`{0}` holds figures: use =, !=, <, <=, > or >=")]
    NotText(&'static str),
    #[error("the pattern `{0}` is too large")]
    Pattern(Text),
}

#[derive(Clone, Copy)]
enum Operator {
    Is,
    IsNot,
    Matches,
    Compare(&'static [Ordering]),
}

#[derive(Debug, PartialEq)]
enum Token<'a> {
    Open,
    Close,
    Not,
    And,
    Or,
    Word(&'a str),
}

pub(super) fn parse(text: &str, columns: &[Column]) -> Result<Option<Term>, FilterError> {
    if text.chars().count() > LONGEST {
        return Err(FilterError::TooLong);
    }
    let mut parser = Parser { tokens: tokens(text).into_iter().peekable(), columns };
    if parser.tokens.peek().is_none() {
        return Ok(None);
    }
    let term = parser.alternatives()?;
    parser.tokens.next().map_or(Ok(Some(term)), |_| Err(FilterError::Unbalanced))
}

fn tokens(text: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut rest = text.trim();
    while !rest.is_empty() {
        let length = if rest.starts_with(['(', ')', '!']) { 1 } else { word_length(rest) };
        let (word, after) = rest.split_at(length);
        tokens.push(match word.to_ascii_lowercase().as_str() {
            "(" => Token::Open,
            ")" => Token::Close,
            "!" => Token::Not,
            "and" => Token::And,
            "or" => Token::Or,
            _ => Token::Word(word),
        });
        rest = after.trim_start();
    }
    tokens
}

/// A word keeps its quoted parts, its own parentheses (`w-(1|2)`) and the spaces around an operator.
fn word_length(text: &str) -> usize {
    let mut depth = 0;
    let mut quoted = false;
    let by_operator = |at: usize| {
        let before = text[..at].trim_end();
        let after = text[at..].trim_start();
        OPERATORS.iter().any(|(sign, _)| before.ends_with(sign) || after.starts_with(sign))
    };
    for (at, c) in text.char_indices() {
        match c {
            '"' => quoted = !quoted,
            _ if quoted => {}
            '(' => depth += 1,
            ')' if depth > 0 => depth -= 1,
            ')' => return at,
            c if c.is_whitespace() && !by_operator(at) => return at,
            _ => {}
        }
    }
    text.len()
}

struct Parser<'a> {
    tokens: Peekable<std::vec::IntoIter<Token<'a>>>,
    columns: &'a [Column],
}

impl Parser<'_> {
    fn alternatives(&mut self) -> Result<Term, FilterError> {
        let mut terms = vec![self.conjunction()?];
        while self.tokens.next_if_eq(&Token::Or).is_some() {
            terms.push(self.conjunction()?);
        }
        Ok(if terms.len() == 1 { Term::All(terms) } else { Term::Any(terms) })
    }

    fn conjunction(&mut self) -> Result<Term, FilterError> {
        let mut terms = vec![self.term()?];
        while self.tokens.peek().is_some_and(|next| !matches!(next, Token::Or | Token::Close)) {
            self.tokens.next_if_eq(&Token::And);
            terms.push(self.term()?);
        }
        Ok(Term::All(terms))
    }

    fn term(&mut self) -> Result<Term, FilterError> {
        match self.tokens.next() {
            Some(Token::Not) => Ok(Term::Not(Box::new(self.term()?))),
            Some(Token::Open) => {
                let inner = self.alternatives()?;
                self.tokens.next_if_eq(&Token::Close).map(|_| inner).ok_or(FilterError::Unbalanced)
            }
            Some(Token::Word(word)) => self.word(word),
            _ => Err(FilterError::MissingTerm),
        }
    }

    fn word(&self, word: &str) -> Result<Term, FilterError> {
        let (name, rest) =
            word.split_at(word.find(|c: char| !c.is_ascii_alphabetic() && c != '_').unwrap_or(word.len()));
        let comparison =
            OPERATORS.iter().find_map(|(sign, operator)| Some((*operator, rest.trim_start().strip_prefix(sign)?)));
        match comparison {
            Some((operator, value)) if !name.is_empty() => {
                self.comparison(column::find(self.columns, name)?, operator, value.trim())
            }
            _ => {
                let worded = (0..self.columns.len()).filter(|at| self.columns[*at].kind.is_words());
                Ok(Term::Search(worded.collect(), pattern(word)?))
            }
        }
    }

    fn comparison(&self, at: usize, operator: Operator, value: &str) -> Result<Term, FilterError> {
        let column = &self.columns[at];
        let worded = column.kind.is_words();
        match (operator, worded) {
            (Operator::IsNot, _) => Ok(Term::Not(Box::new(self.comparison(at, Operator::Is, value)?))),
            (Operator::Is, true) => Ok(Term::Is(at, value.trim_matches('"').to_lowercase())),
            (Operator::Is, false) => Ok(Term::Compare(at, &[Equal], figure(column, value)?)),
            (Operator::Matches, true) => Ok(Term::Search(vec![at], pattern(value)?)),
            (Operator::Matches, false) => Err(FilterError::NotText(column.name)),
            (Operator::Compare(_), true) => Err(FilterError::NotANumber(column.name)),
            (Operator::Compare(accepted), false) => Ok(Term::Compare(at, accepted, figure(column, value)?)),
        }
    }
}

/// A regex, unless it is quoted or is not one (yet: people filter as they type).
fn pattern(word: &str) -> Result<Regex, FilterError> {
    let compile = |pattern: &str| RegexBuilder::new(pattern).case_insensitive(true).size_limit(1 << 20).build();
    let as_regex = if word.starts_with('"') { None } else { compile(word).ok() };
    as_regex
        .or_else(|| compile(&regex::escape(word.trim_matches('"'))).ok())
        .ok_or_else(|| FilterError::Pattern(word.into()))
}

fn figure(column: &Column, value: &str) -> Result<f64, FilterError> {
    let value = value.trim_matches('"');
    let number = |text: &str| text.trim().replace(',', "").parse::<f64>().ok().filter(|number| number.is_finite());
    let (figure, expected) = match column.kind {
        Kind::Memory => (units::parse_memory(value), "a size such as 4GiB"),
        Kind::Share | Kind::Gauge => {
            (value.strip_suffix('%').and_then(number).map(|percent| percent / 100.0), "a percentage such as 80%")
        }
        Kind::Age => (humantime::parse_duration(value).ok().map(|span| span.as_secs_f64()), "a duration such as 10m"),
        Kind::Time => (
            value.parse::<jiff::Timestamp>().ok().map(|at| at.as_millisecond() as f64),
            "a time such as 2030-01-31T03:00:00Z",
        ),
        Kind::Number | Kind::Bar | Kind::Text | Kind::Id | Kind::State => (number(value), "a number"),
    };
    figure.ok_or_else(|| FilterError::Value { column: column.name, value: value.into(), expected })
}
