//! Hadoop's `<configuration>` files: properties, includes and `${variables}`.

use std::collections::{BTreeMap, BTreeSet};

use roxmltree::{Document, Node, ParsingOptions};

use crate::model::text::Text;

const DEEPEST_INCLUDE: usize = 10;
const MOST_INCLUDES: usize = 100;
/// Hadoop's own limit.
const MOST_SUBSTITUTIONS: usize = 20;
const LONGEST_VALUE: usize = 1 << 20;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum XmlError {
    #[error("cannot read {file}: {cause}")]
    Unreadable { file: Text, cause: Text },
    #[error("{file} is not well-formed XML: {cause}")]
    Malformed { file: Text, cause: Text },
    #[error("{0} is included too deeply or too often; do the includes form a cycle?")]
    Cycle(Text),
    #[error("the value of {0} never stops expanding; do its ${{variables}} form a cycle?")]
    Expansion(Text),
}

/// Gives the text of a file, by the name that it is included under.
pub type Resolver<'a> = &'a dyn Fn(&str) -> Result<String, String>;

#[derive(Debug, Default)]
pub struct Properties {
    values: BTreeMap<String, String>,
    /// Keys that later files may not change.
    finals: BTreeSet<String>,
    files_read: usize,
}

impl Properties {
    /// Adds the properties of `file`. A repeated key takes its last value.
    pub fn load(&mut self, file: &str, resolve: Resolver) -> Result<(), XmlError> {
        self.include(file, resolve, 0)
    }

    fn include(&mut self, file: &str, resolve: Resolver, depth: usize) -> Result<(), XmlError> {
        self.files_read += 1;
        if depth > DEEPEST_INCLUDE || self.files_read > MOST_INCLUDES {
            return Err(XmlError::Cycle(file.into()));
        }
        let text = resolve(file).map_err(|cause| XmlError::Unreadable { file: file.into(), cause: cause.into() })?;
        let document =
            Document::parse_with_options(&text, ParsingOptions { allow_dtd: true, ..ParsingOptions::default() })
                .map_err(|error| XmlError::Malformed { file: file.into(), cause: error.to_string().into() })?;
        for element in document.descendants() {
            match (element.tag_name().name(), element.attribute("href")) {
                ("property", _) => self.add(element),
                ("include", Some(included)) => match self.include(included, resolve, depth + 1) {
                    Err(XmlError::Unreadable { .. }) if child(element, "fallback").is_some() => {}
                    result => result?,
                },
                _ => {}
            }
        }
        Ok(())
    }

    fn add(&mut self, property: Node) {
        let part = |name: &str| {
            let texts = child(property, name)
                .map(|element| element.children().filter(Node::is_text).filter_map(|node| node.text()));
            texts
                .map(String::from_iter)
                .or(property.attribute(name).map(str::to_owned))
                .map(|text| text.trim().to_owned())
        };
        let (Some(name), Some(value)) = (part("name"), part("value")) else { return };
        if !value.is_empty() && !self.finals.contains(&name) {
            self.finals.extend((part("final").as_deref() == Some("true")).then(|| name.clone()));
            self.values.insert(name, value);
        }
    }

    /// With `${other.key}` and `${env.NAME}` filled in; one that is not set stays as it is.
    pub fn get(&self, key: &str, environment: &dyn Fn(&str) -> Option<String>) -> Result<Option<String>, XmlError> {
        let Some(mut value) = self.values.get(key).cloned() else { return Ok(None) };
        for _ in 0..=MOST_SUBSTITUTIONS {
            let variable = value.match_indices("${").find_map(|(start, _)| {
                let name = value[start + 2..].split_once('}')?.0;
                Some((start..start + name.len() + 3, self.variable(name, environment)?))
            });
            match variable {
                Some((range, text)) if value.len() <= LONGEST_VALUE => value.replace_range(range, &text),
                Some(_) => break,
                None => return Ok(Some(value)),
            }
        }
        Err(XmlError::Expansion(key.into()))
    }

    fn variable(&self, name: &str, environment: &dyn Fn(&str) -> Option<String>) -> Option<String> {
        let Some(variable) = name.strip_prefix("env.") else { return self.values.get(name).cloned() };
        match variable.split_once('-') {
            Some((variable, default)) => environment(variable.trim_end_matches(':')).or(Some(default.to_owned())),
            None => environment(variable),
        }
    }
}

fn child<'a, 'input>(parent: Node<'a, 'input>, name: &str) -> Option<Node<'a, 'input>> {
    parent.children().find(|node| node.tag_name().name() == name)
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub fn site(pairs: &[(&str, &str)]) -> Properties {
        let body: String = pairs
            .iter()
            .map(|(k, v)| format!("<property><name> {k} </name><value>\r\n{v}</value></property>"))
            .collect();
        let mut properties = Properties::default();
        properties
            .load("site.xml", &|_| Ok(format!("\u{feff}<?xml version=\"1.0\"?><configuration>{body}</configuration>")))
            .unwrap();
        properties
    }

    #[test]
    fn variables_expand_and_the_last_value_wins() {
        let site = site(&[
            ("host", "old"),
            ("host", "${env.RM:-rm}.${env.DOMAIN}"),
            ("url", "${host}:${port}"),
            ("loop", "x${loop}"),
        ]);
        let environment = |name: &str| (name == "DOMAIN").then(|| "example".to_owned());
        assert_eq!(site.get("url", &environment), Ok(Some("rm.example:${port}".into())));
        assert_eq!(site.get("loop", &environment), Err(XmlError::Expansion("loop".into())));
    }

    #[test]
    fn includes_are_followed_and_a_cycle_is_refused() {
        let include = |file: &str| {
            format!(
                r#"<configuration xmlns:xi="http://www.w3.org/2001/XInclude"><xi:include href="{file}"/></configuration>"#
            )
        };
        let resolve = |file: &str| {
            Ok(if file == "b" {
                r#"<configuration><property name="k" value="v"/></configuration>"#.into()
            } else {
                include("b")
            })
        };
        let mut properties = Properties::default();
        properties.load("a", &resolve).unwrap();
        assert_eq!(properties.get("k", &|_| None), Ok(Some("v".into())));
        assert_eq!(properties.load("a", &|_| Ok(include("a"))), Err(XmlError::Cycle("a".into())));
    }
}
