//! Reads the placement rules in `<queuePlacementPolicy>`, which choose the queue for an app.

use roxmltree::Node;

use super::HadoopDistribution;
use super::element_reader::ElementReader;
use super::settings::key;
use crate::formats::scheduler::finding::ConfigFinding;
use crate::formats::xml;
use crate::scheduler::policy::fair::config::{FairConfig, FairPlacementRule, FairPlacementTarget};

/// The fix for a rule with an unknown name.
const NAMES: &str =
    "write specified, user, primaryGroup, secondaryGroupExistingQueue, nestedUserQueue, default or reject";

/// Reads the last placement policy in the file. Its last rule, and no earlier one, must be terminal.
pub fn read(reader: &mut ElementReader, top: Node, distribution: HadoopDistribution, config: &mut FairConfig) {
    let may_fall_through = reader.keys.flag(&key("no-terminal-rule.check"), false);
    let Some(policy) = xml::elements(top).filter(|element| element.has_tag_name("queuePlacementPolicy")).last() else {
        return;
    };
    let elements: Vec<Node> = rules_in(policy).collect();
    let rules = elements.iter().map(|element| outer_rule(reader, *element)).collect::<Result<Vec<_>, _>>();
    let checked = rules.and_then(|rules| match rules.iter().position(is_terminal) {
        _ if rules.is_empty() => {
            Err(reader.finding(policy, "the placement policy has no rule", "add one, or remove it"))
        }
        _ if may_fall_through => Ok(rules),
        Some(terminal) => match elements.get(terminal + 1) {
            None => Ok(rules),
            Some(&next) if distribution == HadoopDistribution::Cloudera && is_nested(elements[terminal]) => {
                let message =
                    "CDH accepts this rule after nestedUserQueue, but Hadoop 3.3 and later refuse to start with it";
                let finding = reader.finding(next, message, "none is needed on CDH; remove the rule before an upgrade");
                reader.keys.findings.warn(finding);
                Ok(rules)
            }
            Some(&next) => {
                let fix = "move it up, or give the rule before it create=\"false\"";
                Err(reader.finding(next, "no app can reach this rule: the one before it always decides", fix))
            }
        },
        None => {
            let fix = "end with <rule name=\"default\"/> or <rule name=\"reject\"/>";
            Err(reader.finding(
                elements[elements.len() - 1],
                "this is the last rule, but it does not place or reject every app",
                fix,
            ))
        }
    });
    match checked {
        Ok(rules) => config.rules = rules,
        Err(finding) => reader.keys.findings.refuse(finding),
    }
}

fn rules_in<'a, 'input>(holder: Node<'a, 'input>) -> impl Iterator<Item = Node<'a, 'input>> {
    xml::elements(holder).filter(|element| element.tag_name().name().eq_ignore_ascii_case("rule"))
}

/// Whether `rule` places or rejects every app, so that no app reaches the next rule.
fn is_terminal(rule: &FairPlacementRule) -> bool {
    let decides = match rule.target {
        FairPlacementTarget::Specified | FairPlacementTarget::ExistingGroup => false,
        FairPlacementTarget::User | FairPlacementTarget::PrimaryGroup | FairPlacementTarget::Fixed(_) => rule.creates,
        FairPlacementTarget::Reject => true,
    };
    decides && rule.parent.as_deref().is_none_or(is_terminal)
}

fn is_nested(element: Node) -> bool {
    element.attribute("name") == Some("nestedUserQueue")
}

/// Reads a top-level rule, with the rule inside it that chooses the parent queue.
fn outer_rule(reader: &ElementReader, element: Node) -> Result<FairPlacementRule, ConfigFinding> {
    let outer = rule(reader, element)?;
    let Some(inner_element) = rules_in(element).last() else {
        let fix = "put a rule inside it, to give the parent of each user's queue";
        return if is_nested(element) {
            Err(reader.finding(element, "nestedUserQueue holds no rule", fix))
        } else {
            Ok(outer)
        };
    };
    let inner = rule(reader, inner_element)?;
    if !matches!(
        outer.target,
        FairPlacementTarget::User | FairPlacementTarget::PrimaryGroup | FairPlacementTarget::ExistingGroup
    ) {
        Err(reader.finding(inner_element, "the enclosing rule cannot have a rule inside it", "move it out"))
    } else if inner.target == outer.target || inner.target == FairPlacementTarget::Reject || is_nested(inner_element) {
        let fix = "use a rule of another kind, such as primaryGroup or default";
        Err(reader.finding(inner_element, "this rule cannot choose a parent queue for the enclosing rule", fix))
    } else {
        Ok(FairPlacementRule { parent: Some(Box::new(inner)), ..outer })
    }
}

fn rule(reader: &ElementReader, element: Node) -> Result<FairPlacementRule, ConfigFinding> {
    let target = match element.attribute("name").unwrap_or_default() {
        "specified" => FairPlacementTarget::Specified,
        "user" | "nestedUserQueue" => FairPlacementTarget::User,
        "primaryGroup" => FairPlacementTarget::PrimaryGroup,
        "secondaryGroupExistingQueue" => FairPlacementTarget::ExistingGroup,
        "default" => {
            let is_valid = |name: &&str| !name.is_empty() && name.trim_matches(['.', ' ']) == *name;
            FairPlacementTarget::Fixed(element.attribute("queue").filter(is_valid).unwrap_or("default").into())
        }
        "reject" => FairPlacementTarget::Reject,
        other => return Err(reader.finding(element, format!("there is no rule named {other:?}"), NAMES)),
    };
    let creates = element.attribute("create").is_none_or(|text| text.is_empty() || text.eq_ignore_ascii_case("true"));
    Ok(FairPlacementRule { target, creates, parent: None })
}
