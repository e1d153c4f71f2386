//! Parses the text of a filter into a tree of terms.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::iter::Peekable;

use regex::{Regex, RegexBuilder};

use super::Term;
use crate::listing::column::{self, Column, ColumnKind, UnknownColumn};
use crate::model::text::Text;
use crate::model::units;

/// The most characters that a filter may have. This also limits how deeply terms can nest.
const MAX_LENGTH: usize = 500;

/// Slurm's words for states, each of which also matches our word for that state.
#[rustfmt::skip]
const SLURM_STATES: [(&str, &str); 5] = [
    ("pending", "accepted"), ("completed", "finished"), ("cancelled", "killed"), ("drain", "disabled"), ("drained", "disabled"),
];

/// The comparison operators. Each one comes before any shorter operator that it starts with.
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

/// Why the text of a filter could not be parsed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum FilterError {
    #[error("a filter may have {MAX_LENGTH} characters at most")]
    TooLong,
    #[error("the parentheses do not pair up")]
    Unbalanced,
    #[error("a term is missing")]
    MissingTerm,
    #[error(transparent)]
    Column(#[from] UnknownColumn),
    #[error("`{column}` needs {expected}, not `{value}`")]
    Value { column: &'static str, value: Text, expected: &'static str },
    #[error("`{0}` is a text column: use =, != or ~")]
    NotANumber(&'static str),
    #[error("`{0}` is a numeric column: use =, !=, <, <=, > or >=")]
    NotText(&'static str),
    #[error("the pattern `{0}` is too large")]
    Pattern(Text),
}

/// The operator between a column's name and a value.
#[derive(Clone, Copy)]
enum Operator {
    Is,
    IsNot,
    Matches,
    /// A numeric comparison, which is true for any of these orderings.
    Compare(&'static [Ordering]),
}

/// One token of a filter. A whole comparison such as `mem > 4g` is a single `Word`.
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
    if text.chars().count() > MAX_LENGTH {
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

/// The length in bytes of the word at the start of `text`. A word includes its quoted parts, its own parentheses (as in
/// `w-(1|2)`) and the spaces around an operator.
fn word_length(text: &str) -> usize {
    let mut depth = 0;
    let mut quoted = false;
    let is_next_to_operator = |at: usize| {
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
            c if c.is_whitespace() && !is_next_to_operator(at) => return at,
            _ => {}
        }
    }
    text.len()
}

/// A recursive-descent parser, in which `!` binds most tightly, then `and`, then `or`.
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

    /// Parses a word as a comparison, or else as a pattern to search for in every text column.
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
                let text_columns = (0..self.columns.len())
                    .filter(|at| self.columns[*at].kind.is_text() && self.columns[*at].is_searched);
                Ok(Term::Search(text_columns.collect(), pattern(word)?))
            }
        }
    }

    fn comparison(&self, at: usize, operator: Operator, value: &str) -> Result<Term, FilterError> {
        let column = &self.columns[at];
        let is_text = column.kind.is_text();
        match (operator, is_text) {
            (Operator::IsNot, _) => Ok(Term::Not(Box::new(self.comparison(at, Operator::Is, value)?))),
            (Operator::Is, true) => {
                let word = value.trim_matches('"').to_lowercase();
                let ours = SLURM_STATES.iter().find(|(theirs, _)| column.kind == ColumnKind::State && *theirs == word);
                Ok(match ours {
                    Some((_, ours)) => Term::Any(vec![Term::Is(at, word), Term::Is(at, (*ours).into())]),
                    None => Term::Is(at, word),
                })
            }
            (Operator::Is, false) => Ok(Term::Compare(at, &[Equal], parse_number(column, value)?)),
            (Operator::Matches, true) => Ok(Term::Search(vec![at], pattern(value)?)),
            (Operator::Matches, false) => Err(FilterError::NotText(column.name)),
            (Operator::Compare(_), true) => Err(FilterError::NotANumber(column.name)),
            (Operator::Compare(accepted), false) => Ok(Term::Compare(at, accepted, parse_number(column, value)?)),
        }
    }
}

/// Compiles `word` as a case-insensitive regex. It is matched literally if it is quoted or is not a valid regex, as
/// happens while someone is still typing it.
fn pattern(word: &str) -> Result<Regex, FilterError> {
    let compile = |pattern: &str| RegexBuilder::new(pattern).case_insensitive(true).size_limit(1 << 20).build();
    let as_regex = if word.starts_with('"') { None } else { compile(word).ok() };
    as_regex
        .or_else(|| compile(&regex::escape(word.trim_matches('"'))).ok())
        .ok_or_else(|| FilterError::Pattern(word.into()))
}

/// Parses `value` as a number in the units of `column`.
fn parse_number(column: &Column, value: &str) -> Result<f64, FilterError> {
    let value = value.trim_matches('"');
    let number = |text: &str| text.trim().replace(',', "").parse::<f64>().ok().filter(|number| number.is_finite());
    let (parsed, expected) = match column.kind {
        ColumnKind::Memory => (units::parse_memory(value), "a size such as 4GiB"),
        ColumnKind::Share | ColumnKind::Gauge => {
            (value.strip_suffix('%').and_then(number).map(|percent| percent / 100.0), "a percentage such as 80%")
        }
        ColumnKind::Age => {
            (humantime::parse_duration(value).ok().map(|span| span.as_secs_f64()), "a duration such as 10m")
        }
        ColumnKind::Time => (
            value.parse::<jiff::Timestamp>().ok().map(|at| at.as_millisecond() as f64),
            "a time such as 2030-01-31T03:00:00Z",
        ),
        ColumnKind::Number | ColumnKind::Bar | ColumnKind::Text | ColumnKind::Id | ColumnKind::State => {
            (number(value), "a number")
        }
    };
    parsed.ok_or_else(|| FilterError::Value { column: column.name, value: value.into(), expected })
}
