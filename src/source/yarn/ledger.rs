//! What we know of the nodes that we took out of service, kept on disk: YARN forgets a node's
//! size as soon as it is changed, and never tells its deadline.
//!
//! Each node has a file of its own, so that two schedtops cannot undo each other's notes.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::Yarn;
use super::access::{Address, Fault};
use super::wire::nodes::is_shrunk;
use crate::model::node::{Fence, Node, NodeId, NodeState};
use crate::model::resources::Resources;
use crate::model::time::Time;
use crate::settings::files::write_durably;
use crate::settings::paths::file_name;

const VERSION: u32 = 1;

pub struct Ledger {
    folder: PathBuf,
    addresses: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    version: u32,
    /// A cluster is known by any of its addresses, or by when its manager started: one tunnel's
    /// address can lead to different clusters, and one cluster can be reached by many.
    addresses: Vec<String>,
    manager_started: Option<i64>,
    node: String,
    /// `None` if someone else had shrunk the node before we saw it.
    size: Option<Size>,
    since: i64,
    pub reason: Option<String>,
    pub phase: Phase,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Size {
    memory_mb: i64,
    vcores: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// The size is safe, and the change has not been read back.
    Saved,
    Disabled,
    Draining {
        deadline: i64,
    },
}

#[derive(Debug, thiserror::Error)]
#[error("cannot keep the node's size in {path}: {cause}; make that folder writable, or set XDG_STATE_HOME")]
pub struct LedgerError {
    path: PathBuf,
    cause: io::Error,
}

impl Ledger {
    pub fn new(state_dir: &Path, addresses: &[Address]) -> Self {
        Self { folder: state_dir.join("nodes"), addresses: addresses.iter().map(ToString::to_string).collect() }
    }

    /// This cluster's entries, oldest first. A file that cannot be read is left alone.
    pub fn entries(&self, started: Option<Time>) -> Vec<Entry> {
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|file| file.path());
        let read = |path: PathBuf| serde_json::from_slice::<Entry>(&fs::read(path).ok()?).ok();
        let is_ours = |entry: &Entry| {
            entry.addresses.iter().any(|address| self.addresses.contains(address))
                || (started.is_some() && entry.manager_started.map(Time) == started)
        };
        let mut entries: Vec<_> =
            files.filter_map(read).filter(|entry| entry.version == VERSION && is_ours(entry)).collect();
        entries.sort_by_key(|entry| entry.since);
        entries
    }

    pub fn entry(&self, node: &NodeId, started: Option<Time>) -> Option<Entry> {
        self.entries(started).into_iter().rfind(|entry| entry.node == node.raw())
    }

    /// The entry to save before shrinking `node`. A shrunk size is never taken for the original.
    pub fn open(&self, node: &Node, started: Option<Time>, now: Time) -> Entry {
        let own_size = node.size.as_ref().filter(|_| !is_shrunk(node));
        self.entry(&node.id, started).filter(|_| own_size.is_none()).unwrap_or_else(|| Entry {
            version: VERSION,
            addresses: self.addresses.clone(),
            manager_started: started.map(|time| time.0),
            node: node.id.raw().to_owned(),
            size: own_size.map(|size| Size { memory_mb: size.memory_mb, vcores: size.vcores }),
            since: now.0,
            reason: None,
            phase: Phase::Saved,
        })
    }

    /// Returns once the entry would survive a power cut.
    pub fn save(&self, entry: &Entry) -> Result<(), LedgerError> {
        let write = || write_durably(&self.path(entry), &serde_json::to_vec_pretty(entry)?);
        write().map_err(|cause| LedgerError { path: self.folder.clone(), cause })
    }

    pub fn forget(&self, node: &NodeId, started: Option<Time>) -> Result<(), LedgerError> {
        let mut entries = self.entries(started).into_iter().filter(|entry| entry.node == node.raw());
        entries
            .try_for_each(|entry| fs::remove_file(self.path(&entry)))
            .map_err(|cause| LedgerError { path: self.folder.clone(), cause })
    }

    fn path(&self, entry: &Entry) -> PathBuf {
        let node = file_name(&entry.node);
        self.folder.join(format!("{node}@{}.json", entry.manager_started.unwrap_or(0)))
    }
}

impl Entry {
    pub fn size(&self) -> Option<Resources> {
        self.size.map(|size| Resources::new(size.memory_mb, size.vcores))
    }

    pub fn since(&self) -> Time {
        Time(self.since)
    }

    /// `None` until the node is known to have been taken out.
    pub fn fence(&self) -> Option<Fence> {
        let reason = self.reason.as_deref().map(Into::into);
        (self.phase != Phase::Saved).then(|| Fence { node: self.node.as_str().into(), since: self.since(), reason })
    }
}

impl Yarn {
    /// Every node, and our notes of those that we took out of service.
    pub(super) async fn nodes_with_notes(&self) -> Result<(Vec<Node>, Vec<Fence>), Fault> {
        let mut nodes = self.api.nodes().await?;
        let started = if nodes.iter().any(is_shrunk) { self.api.info().await?.started() } else { None };
        let entries = self.ledger.entries(started);
        annotate(&mut nodes, &entries);
        Ok((nodes, entries.iter().filter_map(Entry::fence).collect()))
    }
}

/// Tells each shrunk node what only we know of it.
pub fn annotate(nodes: &mut [Node], entries: &[Entry]) {
    for node in nodes.iter_mut().filter(|node| is_shrunk(node)) {
        let Some(entry) = entries.iter().rfind(|entry| entry.node == node.id.raw()) else { continue };
        node.full_size = entry.size();
        node.report = node.report.take().or(entry.reason.as_deref().map(Into::into));
        if let (NodeState::Draining { deadline }, Phase::Draining { deadline: known }) = (&mut node.state, entry.phase)
        {
            *deadline = Some(Time(known));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ledger(folder: &Path, address: &str) -> Ledger {
        Ledger::new(folder, &[Address::parse(address).unwrap()])
    }

    fn node(memory_mb: i64) -> Node {
        Node { id: "../w1:8041".into(), size: Some(Resources::new(memory_mb, 8)), ..Node::default() }
    }

    #[test]
    fn a_shrunk_size_never_replaces_the_original() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = ledger(folder.path(), "rm:8088");
        assert_eq!(ledger.open(&node(0), None, Time(1)).size(), None);
        ledger.save(&ledger.open(&node(8192), None, Time(1))).unwrap();
        for shrunk in [0, 1] {
            assert_eq!(ledger.open(&node(shrunk), None, Time(2)).size(), Some(Resources::new(8192, 8)));
        }
        assert_eq!(ledger.open(&node(4096), None, Time(3)).size(), Some(Resources::new(4096, 8)));
    }

    #[test]
    fn a_cluster_is_known_by_its_address_or_by_its_start() {
        let folder = tempfile::tempdir().unwrap();
        let direct = ledger(folder.path(), "rm:8088");
        direct.save(&direct.open(&node(8192), Some(Time(7)), Time(9))).unwrap();
        let tunnel = ledger(folder.path(), "localhost:9000");
        assert_eq!(
            [direct.entries(Some(Time(8))), tunnel.entries(Some(Time(7))), tunnel.entries(Some(Time(8)))]
                .map(|found| found.len()),
            [1, 1, 0]
        );
        tunnel.forget(&node(0).id, Some(Time(7))).unwrap();
        assert_eq!(direct.entries(None), []);
    }

    #[test]
    fn version_1_opens() {
        let state = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/state-v1");
        let draining = NodeState::Draining { deadline: None };
        let mut nodes = [Node { id: "w-104:8041".into(), state: draining, ..node(1) }];
        annotate(&mut nodes, &ledger(&state, "rm:8088").entries(None));
        assert_eq!(nodes[0].full_size, Some(Resources::new(131_072, 32)));
        assert_eq!(nodes[0].state, NodeState::Draining { deadline: Some(Time(1_800_000_600_000)) });
        assert_eq!(nodes[0].report, Some("disk swap".into()));
    }
}
