//! Walks through everything that must work for schedtop to watch and operate a cluster.

use super::Yarn;
use super::access::{Address, Fault, Request, Trust};
use super::wire::cluster::SettingsReply;
use super::wire::containers::ContainersReply;
use super::wire::jmx;
use super::wire::nodes::NodeInfo;
use crate::model::text::Text;

/// Enough to tell one bad host from a firewall.
const NODES_TRIED: usize = 3;

pub struct Finding {
    pub step: &'static str,
    pub verdict: Verdict,
    /// What was found and, unless that is good, what to do.
    pub words: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Verdict {
    #[strum(serialize = "ok")]
    Good,
    /// Something will be missing, and the rest will work.
    #[strum(serialize = "warn")]
    Limited,
    #[strum(serialize = "FAIL")]
    Fail,
}

type Report<'a> = &'a mut dyn FnMut(Finding);

fn say(report: Report, step: &'static str, verdict: Verdict, words: impl Into<Text>) {
    report(Finding { step, verdict, words: words.into() });
}

impl Yarn {
    pub async fn examine(&self, report: Report<'_>) {
        let managers = &self.api.managers;
        let probe = async |address| (address, managers.probe(address, Trust::Configured).await);
        let probes = futures_util::future::join_all(managers.configured().iter().map(probe)).await;
        let any_answers = probes.iter().any(|(_, result)| matches!(result, Ok(()) | Err(Fault::Standby { .. })));
        for (address, result) in probes {
            reach(address, result, if any_answers { Verdict::Limited } else { Verdict::Fail }, report);
        }
        if !any_answers {
            return;
        }
        let info = match self.api.info().await {
            Ok(info) => info,
            Err(fault) => {
                return say(
                    report,
                    "active",
                    Verdict::Fail,
                    format!("{fault}; see `yarn rmadmin -getAllServiceState`"),
                );
            }
        };
        self.identity_step(report).await;
        let active = managers.active().address.clone();
        say(
            report,
            "active",
            Verdict::Good,
            active.id.as_ref().map_or_else(|| active.to_string(), |id| format!("{id} at {active}")),
        );
        let version = format!("Hadoop {}", info.version.as_deref().unwrap_or("of unknown version"));
        match info.is_before(3, 3) {
            true => say(
                report,
                "version",
                Verdict::Limited,
                version + "; node and task actions need 3.3, so shell steps are printed instead",
            ),
            false => say(report, "version", Verdict::Good, version),
        }
        self.features(report).await;
        self.node_managers(report).await;
    }

    async fn identity_step(&self, report: Report<'_>) {
        match self.api.caller().await {
            Ok(name) if name == "dr.who" => {
                let advice = "anonymous (dr.who): other people's apps may be hidden, and actions refused; give --user, or run kinit";
                say(report, "identity", Verdict::Limited, advice);
            }
            Ok(name) => say(report, "identity", Verdict::Good, name),
            Err(_) => say(
                report,
                "identity",
                Verdict::Limited,
                "the cluster does not say who it takes us for (it does from Hadoop 3.1)",
            ),
        }
    }

    async fn features(&self, report: Report<'_>) {
        let api = &self.api;
        match tokio::try_join!(api.scheduler(), api.live_apps(), api.metrics()) {
            Err(fault) => say(report, "features", Verdict::Fail, fault),
            Ok((scheduler, apps, metrics)) => {
                say(
                    report,
                    "features",
                    Verdict::Good,
                    format!("{} scheduler: queues, apps and totals can be read", <&str>::from(scheduler.policy)),
                );
                if apps.iter().any(|app| app.submitted.is_none()) {
                    say(
                        report,
                        "features",
                        Verdict::Limited,
                        "some apps hide their figures from us; ask for view rights, or use an admin's name",
                    );
                }
                if metrics.scheduler_events.is_none() {
                    say(
                        report,
                        "features",
                        Verdict::Limited,
                        "the load is an estimate: its backlog is reported from Hadoop 3.4 on",
                    );
                }
            }
        }
        if let Err(fault) = api.beans(jmx::ROOT_QUEUE).await {
            say(report, "features", Verdict::Limited, format!("no /jmx, so no total of preemptions: {fault}"));
        }
        if api.settings().await.switch("yarn.acl.enable").is_none() {
            say(
                report,
                "features",
                Verdict::Limited,
                "no /conf, so dialogs list every side effect that might apply; an admin's name may open it",
            );
        }
        if api.get::<SettingsReply>(Request::get(&["scheduler-conf"]).large()).await.is_err() {
            say(
                report,
                "features",
                Verdict::Good,
                "queues cannot be changed over REST here, so queue actions print the edit to make",
            );
        }
    }

    async fn node_managers(&self, report: Report<'_>) {
        let nodes = match self.api.node_infos().await {
            Ok(nodes) => nodes,
            Err(fault) => return say(report, "NodeManagers", Verdict::Fail, fault),
        };
        let ask = async |node: &NodeInfo| {
            self.api.ask_node(node, &Request::get(&["ws", "v1", "node", "containers"])).await?.read::<ContainersReply>()
        };
        let tried = futures_util::future::join_all(
            nodes.iter().filter(|node| node.web_address().is_some()).take(NODES_TRIED).map(ask),
        )
        .await;
        let (verdict, words) = match tried.iter().find_map(|result| result.as_ref().err()) {
            _ if tried.is_empty() => (Verdict::Limited, "there is none to try; start one".into()),
            None => (Verdict::Good, format!("{} tried, and all answer", tried.len())),
            Some(fault) => (
                Verdict::Limited,
                format!(
                    "{fault}. Without them there are no logs, and a node's tasks take longer to list; try `ssh -D` with --proxy"
                ),
            ),
        };
        say(report, "NodeManagers", verdict, words);
    }
}

/// One probe goes through the address, TLS and authentication in turn, so its fault tells how far it got.
fn reach(address: &Address, result: Result<(), Fault>, failure: Verdict, report: Report) {
    let name = address.id.as_ref().map_or_else(|| address.root.to_string(), |id| format!("{id} at {}", address.root));
    match &result {
        Ok(())
        | Err(Fault::Standby { .. } | Fault::Tls { .. } | Fault::Unauthenticated { .. } | Fault::Forbidden { .. }) => {
            say(report, "address", Verdict::Good, format!("{name} takes connections"));
        }
        Err(fault) => return say(report, "address", failure, fault.clone()),
    }
    match &result {
        Err(fault @ Fault::Tls { .. }) => return say(report, "TLS", failure, fault.clone()),
        _ if address.root.scheme() == "https" => {
            say(report, "TLS", Verdict::Good, format!("the certificate of {address} is trusted"))
        }
        _ => say(report, "TLS", Verdict::Good, "not used: this is plain HTTP"),
    }
    if let Err(fault @ (Fault::Unauthenticated { .. } | Fault::Forbidden { .. })) = result {
        say(report, "identity", failure, fault);
    }
}
