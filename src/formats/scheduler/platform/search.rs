//! Finds YARN's settings in a JSON or YAML document, by their shape and however deep they lie.
//!
//! Each platform has many wrappers, such as requests, replies and templates, around the same few shapes.

use std::collections::BTreeMap;

use super::{Export, HadoopFile, Origin, Reach, cloudera};
use crate::formats::document::{self, Content, Element};
use crate::formats::hadoop_xml::Place;
use crate::formats::scheduler::finding::{Finding, Refused};

/// Fields that hold what is no longer in force, or is for hosts that run no ResourceManager.
const PASSED_OVER: [&str; 6] = [
    "LastSuccessfullyAppliedConfigurations",
    "CoreInstanceGroup",
    "CoreInstanceFleet",
    "TaskInstanceGroups",
    "TaskInstanceFleets",
    "properties_attributes",
];
/// A map with one of these fields describes one cluster.
const OF_A_CLUSTER: [&str; 4] = ["ReleaseLabel", "softwareConfig", "Blueprints", "services"];
/// How often a document may be a string inside another.
const MOST_NESTED_STRINGS: usize = 3;

pub(super) struct Search<'a> {
    pub export: Export,
    pub file: &'a str,
    /// CloudFormation's, which a value may refer to.
    parameters: Option<&'a Element>,
    clusters_seen: usize,
    /// The cluster that the settings so far are for, and the line of the first of them.
    owner: Option<(usize, usize)>,
}

/// What the maps around an element say of it.
#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    cluster: usize,
    reach: Reach,
    nested_strings: usize,
}

pub fn search(file: &str, document: &Element) -> Result<Export, Refused> {
    let parameters = document.field("Parameters");
    let mut search = Search { export: Export::default(), file, parameters, clusters_seen: 0, owner: None };
    search.visit(document, Position::default())?;
    // Plain keys, which Ambari's `configs.py` saves under `properties`.
    for plain in [document].into_iter().chain(document.field("properties")) {
        if search.export.is_empty() && plain.fields().iter().any(|(key, _)| key.starts_with("yarn.")) {
            search.section(HadoopFile::CapacityScheduler, plain, Position::default())?;
        }
    }
    Ok(search.export)
}

impl Search<'_> {
    fn visit(&mut self, element: &Element, position: Position) -> Result<(), Refused> {
        match &element.content {
            Content::Null => Ok(()),
            Content::Text(text) if text.contains("lassification") || cloudera::is_pools_text(text) => {
                // Any other text may happen to start like JSON, so a fault in it is no fault of the file.
                let inner = document::parse_json(text).ok().filter(|_| position.nested_strings < MOST_NESTED_STRINGS);
                let Some(mut inner) = inner else { return Ok(()) };
                inner.move_to(element.line);
                self.visit(&inner, Position { nested_strings: position.nested_strings + 1, ..position })
            }
            Content::Text(_) => Ok(()),
            Content::List(items) => latest_versions(items).try_for_each(|item| self.visit(item, position)),
            Content::Map(_) => self.visit_map(element, position),
        }
    }

    fn visit_map(&mut self, map: &Element, mut position: Position) -> Result<(), Refused> {
        let Some(reach) = reach(map, position.reach) else { return Ok(()) };
        position.reach = reach;
        if OF_A_CLUSTER.iter().any(|name| map.field(name).is_some()) {
            self.clusters_seen += 1;
            position.cluster = self.clusters_seen;
        }
        if cloudera::is_pools(map) {
            self.claim(map.line, position)?;
            self.export.pools = Some(map.clone());
            return Ok(());
        }
        let properties = map.field("Properties").or_else(|| map.field("ConfigurationProperties"));
        let file_named_by = |field| HadoopFile::named(map.text_of(field)?).zip(properties);
        if let Some((file, properties)) = file_named_by("Classification") {
            self.export.overlay.get_or_insert(properties.line);
            self.section(file, properties, position)?;
        } else if let Some((file, properties)) = file_named_by("type") {
            return self.section(file, properties, position);
        } else if let Some(name) = map.text_of("name").or_else(|| map.text_of("key"))
            && let Some(value) = map.field("value").or_else(|| map.field("default"))
        {
            return self.named_value(name, value, position);
        }
        map.fields().iter().try_for_each(|(name, value)| self.visit_field(name, value, position))
    }

    fn visit_field(&mut self, name: &str, value: &Element, position: Position) -> Result<(), Refused> {
        let prefixed = name.split_once(':').and_then(|(prefix, key)| Some((HadoopFile::named(prefix)?, key)));
        if let Some((file, key)) = prefixed {
            self.export.overlay.get_or_insert(value.line);
            return self.setting(file, key, value, position);
        }
        // A blueprint's section. What is under plain `yarn` may be anything.
        let section = value.field("properties").unwrap_or(value);
        let has_keys = section.fields().iter().any(|(key, _)| key.contains('.'));
        match HadoopFile::named(name).filter(|_| has_keys) {
            Some(file) => {
                self.export.overlay.get_or_insert(value.line);
                self.section(file, section, position)
            }
            None if PASSED_OVER.iter().any(|passed| passed.eq_ignore_ascii_case(name)) => Ok(()),
            None if name.starts_with("MasterInstance") => {
                self.visit(value, Position { reach: Reach::Manager, ..position })
            }
            None if cloudera::is_setting(name) => cloudera::read(self, name, value, position),
            // Impala's pools, and a draft of YARN's, have the same shape as those in force.
            None if name.contains("scheduled_allocations") => Ok(()),
            None => self.visit(value, position),
        }
    }

    /// An item of Cloudera Manager's, or of a ResourceManager's own reply.
    fn named_value(&mut self, name: &str, value: &Element, position: Position) -> Result<(), Refused> {
        if cloudera::is_setting(name) {
            cloudera::read(self, name, value, position)
        } else if name.trim().starts_with("yarn.") {
            self.setting(HadoopFile::CapacityScheduler, name, value, position)
        } else {
            Ok(())
        }
    }

    fn section(&mut self, file: HadoopFile, properties: &Element, position: Position) -> Result<(), Refused> {
        properties.fields().iter().try_for_each(|(key, value)| self.setting(file, key, value, position))
    }

    fn setting(&mut self, file: HadoopFile, key: &str, value: &Element, position: Position) -> Result<(), Refused> {
        let default = || {
            self.parameters?
                .field(value.text_of("Ref")?)
                .filter(|parameter| parameter.text_of("NoEcho") != Some("true"))?
                .text_of("Default")
        };
        match value.text().or_else(default) {
            Some(text) => self.add(Origin { file, reach: position.reach }, key, text, value.line, position),
            None if key.starts_with("yarn.scheduler.") && !matches!(value.content, Content::Null) => {
                let message = format!("{key} is not text, or is worked out only when the template is deployed");
                Err(self.fault(value.line, &message, "write its value out, as text, in a copy of the file"))
            }
            None => Ok(()),
        }
    }

    pub fn add(
        &mut self,
        origin: Origin,
        key: &str,
        value: &str,
        line: usize,
        position: Position,
    ) -> Result<(), Refused> {
        self.claim(line, position)?;
        self.export.add(origin, key, value, line);
        Ok(())
    }

    /// Refuses to mix the settings of two clusters.
    pub fn claim(&mut self, line: usize, position: Position) -> Result<(), Refused> {
        // Settings outside every cluster's description, such as a group's in a template, go with any.
        if position.cluster == 0 {
            return Ok(());
        }
        let (cluster, first_line) = *self.owner.get_or_insert((position.cluster, line));
        if cluster == position.cluster {
            return Ok(());
        }
        let message = format!("these settings are for another cluster than those on line {first_line}");
        Err(self.fault(line, &message, "give a file that describes one cluster"))
    }

    pub fn place(&self, line: usize) -> Place {
        Place { file: self.file.into(), line }
    }

    pub fn fault(&self, line: usize, message: &str, fix: &str) -> Refused {
        Finding::new(Some(self.place(line)), message, fix).into()
    }
}

/// `None` if what the map holds does not reach the ResourceManager.
fn reach(map: &Element, outer: Reach) -> Option<Reach> {
    let role = ["InstanceGroupType", "InstanceFleetType", "InstanceRole"].iter().find_map(|field| map.text_of(field));
    let is_other_group = map.text_of("group_name").is_some_and(|name| !name.eq_ignore_ascii_case("default"));
    if map.text_of("is_current") == Some("false") || is_other_group {
        None
    } else if let Some(role) = role {
        role.eq_ignore_ascii_case("MASTER").then_some(Reach::Manager)
    } else if let Some(components) = map.field("components").filter(|_| map.field("configurations").is_some()) {
        let is_manager = |component: &Element| component.text_of("name") == Some("RESOURCEMANAGER");
        components.items().iter().any(is_manager).then_some(Reach::Manager)
    } else {
        Some(outer)
    }
}

/// Ambari lists every version of a file, of which the highest is in force.
fn latest_versions(items: &[Element]) -> impl Iterator<Item = &Element> {
    let version = |item: &Element| {
        Some((HadoopFile::named(item.text_of("type")?)?, item.text_of("version")?.parse::<u64>().ok()?))
    };
    let mut highest = BTreeMap::new();
    for (file, number) in items.iter().filter_map(version) {
        highest.entry(file).and_modify(|most: &mut u64| *most = number.max(*most)).or_insert(number);
    }
    items.iter().filter(move |item| version(item).is_none_or(|(file, number)| highest.get(&file) == Some(&number)))
}
