//! What a policy may propose, and why the engine may turn it down.

use crate::model::cause::Cause;
use crate::model::time::Time;
use crate::scheduler::event::Release;
use crate::scheduler::keys::{AppKey, AskKey, NodeKey, RunKey};
use crate::scheduler::state::ask::Reach;
use crate::scheduler::state::run::Beneficiary;

/// It holds only keys, so it may be committed later, when it may no longer hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proposal {
    /// Start the ask's next task. It fulfils the node's reservation, if that is the ask's.
    Place {
        ask: AskKey,
        node: NodeKey,
    },
    /// The same, giving up the ask's reservation on another node.
    Swap {
        ask: AskKey,
        node: NodeKey,
        reserved: NodeKey,
    },
    Reserve {
        ask: AskKey,
        node: NodeKey,
    },
    /// Reserve the node, and stop as many of its killable tasks as are in the way.
    Evict {
        ask: AskKey,
        node: NodeKey,
    },
    KeepReserved(NodeKey),
    Unreserve(NodeKey, Release),
    Refuse {
        ask: AskKey,
        cause: Cause,
        reach: Reach,
    },
    Activate(AppKey),
    Warn {
        victim: RunKey,
        serves: Beneficiary,
        deadline: Time,
    },
    /// Withdraw a warning.
    Spare(RunKey),
    MakeKillable {
        victim: RunKey,
        serves: Beneficiary,
    },
    Preempt {
        victim: RunKey,
        serves: Beneficiary,
    },
}

impl Proposal {
    /// The ask and the node, if it gives the one room on the other.
    pub fn claim(self) -> Option<(AskKey, NodeKey)> {
        match self {
            Self::Place { ask, node }
            | Self::Swap { ask, node, .. }
            | Self::Reserve { ask, node }
            | Self::Evict { ask, node } => Some((ask, node)),
            _ => None,
        }
    }
}

/// Why a proposal no longer holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumCount, strum::EnumIter, strum::IntoStaticStr)]
pub enum Stale {
    #[strum(serialize = "proposals rejected: nothing pending")]
    NothingPending,
    #[strum(serialize = "proposals rejected: no room")]
    NodeCannotAccept,
    #[strum(serialize = "proposals rejected: node reserved")]
    NodeReserved,
    #[strum(serialize = "proposals rejected: reservation gone")]
    ReservationGone,
    #[strum(serialize = "proposals rejected: victim gone")]
    VictimGone,
    #[strum(serialize = "proposals rejected: user limit")]
    UserLimit,
    #[strum(serialize = "proposals rejected: queue maximum")]
    QueueMax,
}

impl Stale {
    /// Its counter's name, short of what they all begin with.
    pub fn reason(self) -> &'static str {
        <&str>::from(self).trim_start_matches("proposals rejected: ")
    }
}
