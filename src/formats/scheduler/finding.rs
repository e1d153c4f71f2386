//! What is wrong with a file, where, and what to do about it.

use std::fmt;

use crate::formats::hadoop_xml::{Place, XmlError};
use crate::model::text::Text;

/// Of each kind. A file with more has one cause for most of them.
const MOST_FINDINGS: usize = 1000;
/// Of a message or a fix, in characters: either may quote the file.
const LONGEST_TEXT: usize = 500;

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// `None` for a default.
    pub place: Option<Place>,
    pub message: Text,
    pub fix: Text,
}

impl Finding {
    pub fn new(place: Option<Place>, message: impl AsRef<str>, fix: impl AsRef<str>) -> Self {
        let clipped = |text: &str| match text.char_indices().nth(LONGEST_TEXT) {
            Some((end, _)) => format!("{}...", &text[..end]).into(),
            None => text.into(),
        };
        Self { place, message: clipped(message.as_ref()), fix: clipped(fix.as_ref()) }
    }

    /// The same, said of one of Cloudera's configuration sets.
    pub fn in_set(&self, name: &str) -> Self {
        Self::new(
            self.place.clone(),
            format!("in the configuration set {name}, {}", self.message.raw()),
            self.fix.raw(),
        )
    }

    /// Something that YARN does and the embedded scheduler does not.
    pub fn unmodelled(place: Option<Place>, what: &str, instead: &str) -> Self {
        Self::new(place, format!("schedtop does not model {what}"), format!("none is needed for YARN; here {instead}"))
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.place.iter().try_for_each(|place| write!(f, "{place}: "))?;
        write!(f, "{}\n  fix: {}", self.message, self.fix)
    }
}

/// Why a ResourceManager would not start. It is never empty.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub struct Refused(pub Vec<Finding>);

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("these scheduler settings do not load")?;
        self.0.iter().try_for_each(|finding| write!(f, "\n{finding}"))
    }
}

impl From<Finding> for Refused {
    fn from(finding: Finding) -> Self {
        Self(vec![finding])
    }
}

impl From<XmlError> for Refused {
    fn from(error: XmlError) -> Self {
        Self::from(match error {
            XmlError::Malformed { place, cause } => {
                Finding::new(Some(place), format!("this is not well-formed XML: {cause}"), "mend the markup here")
            }
            XmlError::Excessive { place, limit } => Finding::new(Some(place), limit, "write the settings out plainly"),
            XmlError::Missing { place, file, cause } => Finding::new(
                Some(place),
                format!("cannot read {file}, which this includes: {cause}"),
                "put the file there; an <xi:include> may have an <xi:fallback/> instead",
            ),
            XmlError::Cycle(place) => Finding::new(
                Some(place),
                "this file is included too deeply or too often",
                "see that no file includes itself, even through another",
            ),
            XmlError::Unreadable { .. } => Finding::new(None, error.to_string(), "check the path, and who may read it"),
            XmlError::Expansion(_) => Finding::new(None, error.to_string(), "write the value out"),
        })
    }
}

/// Gathered as a file is read, so that one run shows all of its faults.
#[derive(Default)]
pub struct Findings {
    pub errors: Vec<Finding>,
    pub warnings: Vec<Finding>,
}

impl Findings {
    pub fn refuse(&mut self, finding: Finding) {
        Self::add(&mut self.errors, finding);
    }

    pub fn warn(&mut self, finding: Finding) {
        Self::add(&mut self.warnings, finding);
    }

    pub fn is_full(&self) -> bool {
        self.warnings.len() >= MOST_FINDINGS
    }

    fn add(findings: &mut Vec<Finding>, finding: Finding) {
        if findings.len() < MOST_FINDINGS && !findings.contains(&finding) {
            findings.push(finding);
        }
    }

    /// The warnings, if there is no error.
    pub fn verdict(mut self) -> Result<Vec<Finding>, Refused> {
        self.errors.sort_by(|a, b| a.place.cmp(&b.place));
        if self.errors.is_empty() { Ok(self.warnings) } else { Err(Refused(self.errors)) }
    }
}

/// The one of `known` that `written` is most likely a slip for.
pub fn nearest<'a>(written: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let written = written.to_lowercase();
    let slips = |name: &str| strsim::damerau_levenshtein(&written, &name.to_lowercase());
    let plausible = known.into_iter().filter(|name| name.len().abs_diff(written.len()) <= 8);
    let scored = plausible.map(|name| (slips(name), name));
    scored.filter(|(slips, name)| *slips <= (name.len() / 3).max(1)).min().map(|(_, name)| name)
}
