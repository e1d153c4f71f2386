//! Reads Hadoop's `<configuration>` files, with their includes and `${variables}`.

use std::collections::BTreeMap;

use roxmltree::Node;

use super::xml::{self, LineIndex};
pub use super::xml::{FileLocation, Resolver, XmlError};
use super::xml_entities::Entities;

const MAX_INCLUDE_DEPTH: usize = 10;
const MAX_INCLUDES: usize = 100;
/// The most bytes that a file and everything it includes may have together.
const MAX_TOTAL_BYTES: usize = 16 << 20;
/// The most variables that are substituted in one value. This is Hadoop's own limit.
const MAX_SUBSTITUTIONS: usize = 20;
const MAX_VALUE_BYTES: usize = 1 << 20;

/// A function that returns the value of an environment variable.
pub type EnvLookup<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The properties of one or more Hadoop configuration files, by key.
#[derive(Clone, Debug, Default)]
pub struct Properties {
    values: BTreeMap<String, PropertyValue>,
    /// Each value that is not in force because the same key has a different value elsewhere.
    pub overridden: Vec<(String, PropertyValue)>,
    files_read: usize,
    bytes_read: usize,
}

/// The value of one property, and where it was written.
#[derive(Clone, Debug)]
pub struct PropertyValue {
    /// The value is not trimmed, because a single space has a meaning in an ACL.
    pub value: String,
    pub location: FileLocation,
    /// Whether the property is marked `final`, so that later values for its key are ignored.
    pub is_final: bool,
}

impl Properties {
    /// Adds the properties of `file`. A repeated key takes its last value.
    pub fn load(&mut self, file: &str, resolve: Resolver) -> Result<(), XmlError> {
        let text = resolve(file).map_err(|cause| XmlError::Unreadable { file: file.into(), cause: cause.into() })?;
        self.read(file, &text, resolve)
    }

    /// Like [`Properties::load`], for a file whose text has already been read.
    pub fn read(&mut self, file: &str, text: &str, resolve: Resolver) -> Result<(), XmlError> {
        self.read_indexed(text, &LineIndex::of(file, text), resolve)
    }

    /// Like [`Properties::read`], for a text that may be part of another file.
    pub(super) fn read_indexed(&mut self, text: &str, lines: &LineIndex, resolve: Resolver) -> Result<(), XmlError> {
        self.read_at_depth(0, text, lines, resolve)
    }

    fn read_at_depth(
        &mut self,
        depth: usize,
        text: &str,
        lines: &LineIndex,
        resolve: Resolver,
    ) -> Result<(), XmlError> {
        self.files_read += 1;
        self.bytes_read += text.len();
        if depth > MAX_INCLUDE_DEPTH || self.files_read > MAX_INCLUDES || self.bytes_read > MAX_TOTAL_BYTES {
            return Err(XmlError::Cycle(lines.at(0)));
        }
        let entities = Entities::of(text, lines, resolve)?;
        let entity = |_: Option<&str>, address: &str| Ok(entities.text(address));
        let document = xml::parse_with(text, lines, &entity).map_err(|error| entities.explain(error))?;
        let location = |element: Node| entities.location(element, lines);
        for element in document.descendants() {
            match (element.tag_name().name(), element.attribute("href")) {
                // Hadoop ignores a property that has another property inside it.
                ("property", _) if !xml::elements(element).any(|child| child.has_tag_name("property")) => {
                    self.add(element, &location)
                }
                ("include", Some(href)) => {
                    let included = xml::resolve_href(lines.file(), href);
                    match resolve(&included) {
                        Ok(text) => self.read_at_depth(depth + 1, &text, &LineIndex::of(&included, &text), resolve)?,
                        Err(_) if xml::elements(element).any(|child| child.tag_name().name() == "fallback") => {}
                        Err(cause) => {
                            let location = location(element);
                            return Err(XmlError::MissingInclude {
                                location,
                                file: included.into(),
                                cause: cause.into(),
                            });
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Adds a `<property>`, whose name, value and `final` can each be a child element or an attribute.
    fn add(&mut self, property: Node, location: &dyn Fn(Node) -> FileLocation) {
        let part = |name: &str| {
            let written = xml::elements(property).filter(|child| child.tag_name().name() == name);
            let last = written.map(|child| (xml::text_of(child), child)).filter(|(text, _)| !text.is_empty()).last();
            last.or_else(|| Some((property.attribute(name)?.to_owned(), property)))
        };
        if let (Some((name, _)), Some((value, element))) = (part("name"), part("value")) {
            let is_final = part("final").is_some_and(|(text, _)| text == "true");
            self.set(&name, PropertyValue { value, location: location(element), is_final });
        }
    }

    /// Sets `key`, unless it already has a final value.
    pub fn set(&mut self, key: &str, property: PropertyValue) {
        let key = key.trim();
        let (loser, winner) = match self.values.remove(key) {
            Some(earlier) if earlier.is_final => (Some(property), earlier),
            earlier => (earlier, property),
        };
        let loser = loser.filter(|loser| loser.value.trim() != winner.value.trim());
        self.overridden.extend(loser.map(|loser| (key.to_owned(), loser)));
        self.values.insert(key.to_owned(), winner);
    }

    pub fn property(&self, key: &str) -> Option<&PropertyValue> {
        self.values.get(key)
    }

    /// The properties whose keys start with `prefix`, in order of key.
    pub fn with_prefix<'a>(&'a self, prefix: &str) -> impl Iterator<Item = (&'a str, &'a PropertyValue)> {
        let from = self.values.range(prefix.to_owned()..).map(|(key, property)| (key.as_str(), property));
        from.take_while(move |(key, _)| key.starts_with(prefix))
    }

    /// The value of `key`, expanded and trimmed. A blank value counts as unset.
    pub fn get(&self, key: &str, environment: EnvLookup) -> Result<Option<String>, XmlError> {
        Ok(self.expanded(key, environment)?.map(|value| value.trim().to_owned()).filter(|value| !value.is_empty()))
    }

    /// The value of `key`, with `${other.key}` and `${env.NAME}` substituted. A variable that is not set stays as it
    /// is.
    pub fn expanded(&self, key: &str, environment: EnvLookup) -> Result<Option<String>, XmlError> {
        let Some(mut value) = self.values.get(key).map(|property| property.value.clone()) else { return Ok(None) };
        for _ in 0..MAX_SUBSTITUTIONS {
            let variable = value.match_indices("${").find_map(|(start, _)| {
                let end = start + 2 + value[start + 2..].find(['}', '$', ' '])?;
                value[end..].starts_with('}').then_some(start..=end)
            });
            let text = variable.as_ref().and_then(|range| {
                self.variable(&value[range.start() + 2..*range.end()], environment)
                    .filter(|text| !text.contains(&value[range.clone()]))
            });
            match variable.zip(text) {
                Some((range, text)) if value.len() <= MAX_VALUE_BYTES => value.replace_range(range, &text),
                Some(_) => break,
                None => return Ok(Some(value)),
            }
        }
        Err(XmlError::Expansion(key.into()))
    }

    /// The value of `${name}`, which is another key, `env.NAME`, or `env.NAME:-default`.
    fn variable(&self, name: &str, environment: EnvLookup) -> Option<String> {
        let Some(variable) = name.strip_prefix("env.") else { return Some(self.values.get(name)?.value.clone()) };
        match variable.split_once('-') {
            Some((variable, default)) => {
                // As in a shell, the colon gives the default to an empty variable too.
                let value = match variable.strip_suffix(':') {
                    Some(variable) => environment(variable).filter(|value| !value.is_empty()),
                    None => environment(variable),
                };
                Some(value.unwrap_or_else(|| default.to_owned()))
            }
            None => environment(variable),
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub fn site(pairs: &[(&str, &str)]) -> Properties {
        let body: String =
            pairs.iter().map(|(k, v)| format!("<property><name> {k} </name><value>{v}</value></property>")).collect();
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
            ("url", "\r\n${host}:${port}"),
            ("loop", "x${pool}"),
            ("pool", "${loop}"),
        ]);
        let environment = |name: &str| (name == "DOMAIN").then(|| "example".to_owned());
        assert_eq!(site.get("url", &environment), Ok(Some("rm.example:${port}".into())));
        assert_eq!(site.get("loop", &environment), Err(XmlError::Expansion("loop".into())));
    }

    #[test]
    fn an_empty_variable_gets_the_default_only_after_a_colon() {
        let site = site(&[("both", "${env.RM:-first}/${env.RM-second}")]);
        assert_eq!(site.get("both", &|_| Some(String::new())), Ok(Some("first/".into())));
    }

    #[test]
    fn includes_are_followed_and_a_cycle_is_refused() {
        let include = |file: &str| {
            let namespace = r#"xmlns:xi="http://www.w3.org/2001/XInclude""#;
            format!(r#"<configuration {namespace}><xi:include href="{file}"/></configuration>"#)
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
        assert_eq!(
            properties.load("a", &|_| Ok(include("a"))),
            Err(XmlError::Cycle(FileLocation { file: "a".into(), line: 1 }))
        );
    }

    #[test]
    fn external_entities_are_read_from_local_files_but_plain_text_only_from_the_same_folder() {
        let load = |address: &str, body: &str| {
            let resolve = |file: &str| match file {
                "conf/site.xml" => {
                    Ok(format!("<!DOCTYPE c [<!ENTITY e SYSTEM '{address}'>]><configuration>{body}</configuration>"))
                }
                "conf/host.txt" | "/etc/secret" | "conf/../secret" => Ok("v".to_owned()),
                "/etc/part.xml" => {
                    Ok("<?xml version='1.0' encoding='UTF-8'?>\n<property><name>k</name><value>v</value></property>"
                        .to_owned())
                }
                _ => Err("no such file".to_owned()),
            };
            let mut properties = Properties::default();
            properties.load("conf/site.xml", &resolve).map_err(|error| error.to_string())?;
            Ok::<_, String>(properties.property("k").map(|found| format!("{} at {}", found.value, found.location)))
        };
        let as_value = "<property><name>k</name><value>&e;</value></property>";
        assert_eq!(load("host.txt", as_value), Ok(Some("v at conf/site.xml:1".into())));
        assert_eq!(load("file:///etc/part.xml", "&e;"), Ok(Some("v at /etc/part.xml:2".into())));
        assert_eq!(load("unused.xml", ""), Ok(None));
        for (address, why) in [
            ("/etc/secret", "plain text"),
            ("../secret", "plain text"),
            ("http://host.invalid/x", "only local"),
            ("gone", "no such file"),
        ] {
            assert!(load(address, as_value).unwrap_err().contains(why), "{address}");
        }
    }
}
