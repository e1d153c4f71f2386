//! Does what a printed fix says, knowing nothing but its words.

use regex::Regex;

use super::scene::{Kind, NODE_CORES};
use super::stage::Stage;

/// `node_mb` is the size that a node comes back with, as its own settings would give it.
pub fn apply(stage: &mut Stage, fix: &str, node_mb: i64) -> Result<(), String> {
    let mut settings = stage.settings().clone();
    for step in fix.split(" and ") {
        let parts = |pattern: &str| {
            let found = Regex::new(&format!("^{pattern}$")).unwrap().captures(step)?;
            Some(found.iter().skip(1).map(|part| part.map_or("", |part| part.as_str())).collect::<Vec<_>>())
        };
        if let Some([app]) = parts(r"kill (\S+)").as_deref() {
            stage.try_to_say(&format!("kill {app}"))?;
        } else if let Some([host]) = parts(r"repair node (\S+):\d+").as_deref() {
            stage.try_to_say(&format!("health {host} true"))?;
        } else if let Some([host]) = parts(r"restart node (\S+):\d+").as_deref() {
            stage.try_to_say(&format!("node {host} {node_mb} {NODE_CORES}"))?;
        } else if let Some([node]) = parts(r"enable node (\S+)").as_deref() {
            stage.enable(node, node_mb);
        } else if let Some([count, gib, cores, label]) =
            parts(r"add (\d+) nodes? \((\d+) GiB, (\d+) cores?\)(?: to partition (\S+))?").as_deref()
        {
            let label = Some(*label).filter(|label| !["", "default"].contains(label));
            for _ in 0..count.parse().unwrap() {
                stage.add_node(gib.parse::<i64>().unwrap() * 1024, cores.parse().unwrap(), label);
            }
        } else if let Some([name, value]) = parts(r"raise (.+?)(?: from \S+)? to (.+)").as_deref() {
            let key = if stage.cluster.kind == Kind::Fair { element(name, stage)? } else { (*name).to_owned() };
            settings.insert(key, (*value).to_owned());
        } else {
            return Err(format!("`{step}` is nothing that can be done"));
        }
    }
    if settings == *stage.settings() { Ok(()) } else { stage.configure(settings) }
}

/// The place in the allocation file that `name` describes.
fn element(name: &str, stage: &Stage) -> Result<String, String> {
    let form =
        Regex::new(r"^<(\w+)> of (user )?(\S+)(?: \(if it has none, <(\w+)>\))? in the allocation file$").unwrap();
    let parts = form.captures(name).ok_or_else(|| format!("`{name}` is no element"))?;
    let own = format!("{}{} {}", if parts.get(2).is_some() { "user:" } else { "" }, &parts[3], &parts[1]);
    Ok(match parts.get(4) {
        Some(default) if !stage.settings().contains_key(&own) => format!(" {}", default.as_str()),
        _ => own,
    })
}
