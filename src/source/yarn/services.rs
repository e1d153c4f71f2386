//! Finds the servers that a cluster has beside its ResourceManager and its NodeManagers, from its settings.

use url::Url;

use super::access::{RequestError, RestReply, RestRequest, Trust};
use super::api::YarnApi;
use super::wire::Document;
use super::wire::cluster::DaemonConf;

/// What the ResourceManager's settings say about the cluster's other servers. It is read once.
#[derive(Clone, Default)]
pub struct ClusterServices {
    /// The MapReduce history server, which serves the aggregated logs of every kind of app.
    pub history: Option<Url>,
    pub timeline: Option<Url>,
    /// The proxy to the apps' own pages, if it is not part of the ResourceManager.
    pub proxy: Option<Url>,
    /// Whether the NodeManagers publish figures for running containers. `None` if the settings are not readable.
    pub measures_containers: Option<bool>,
    pub largest_task_mb: Option<i64>,
    /// How many ended apps the ResourceManager remembers.
    pub apps_remembered: Option<i64>,
}

impl ClusterServices {
    /// Reads the settings of the ResourceManager at `manager`.
    fn from_settings(settings: &DaemonConf, manager: &Url) -> Self {
        let is_on = |key| settings.switch(key) == Some(true);
        let address = |key: &str| server_at(settings.text(key)?, manager);
        let web = |prefix: &str| {
            address(&format!("{prefix}.webapp.{}address", if manager.scheme() == "https" { "https." } else { "" }))
        };
        let linked = settings.text("yarn.log.server.url").and_then(history_server_in);
        Self {
            history: linked.or_else(|| web("mapreduce.jobhistory").filter(|_| is_on("yarn.log-aggregation-enable"))),
            timeline: web("yarn.timeline-service").filter(|_| is_on("yarn.timeline-service.enabled")),
            proxy: address("yarn.web-proxy.address"),
            measures_containers: settings.number("yarn.nodemanager.container-metrics.period-ms").map(|ms| ms > 0),
            largest_task_mb: settings.number("yarn.scheduler.maximum-allocation-mb"),
            apps_remembered: settings.number("yarn.resourcemanager.max-completed-applications"),
        }
    }
}

/// The server at `host:port`. An address that means "every interface" is taken to be on the host of `manager`.
fn server_at(address: &str, manager: &Url) -> Option<Url> {
    let (host, port) = address.rsplit_once(':')?;
    let host = if host == "0.0.0.0" || host.contains("${") { manager.host_str()? } else { host };
    format!("{}://{host}:{}", manager.scheme(), port.parse::<u16>().ok()?).parse().ok()
}

/// The history server that a link to its log pages leads to.
pub fn history_server_in(link: &str) -> Option<Url> {
    let url: Url = link.split_once("/jobhistory/logs")?.0.parse().ok()?;
    (matches!(url.scheme(), "http" | "https") && url.username().is_empty()).then_some(url)
}

impl YarnApi {
    /// The cluster's other servers. None is known while the settings cannot be read.
    pub async fn services(&self) -> ClusterServices {
        let read = async || {
            let settings = self.try_settings().await?;
            Ok::<_, RequestError>(ClusterServices::from_settings(&settings, &self.managers.active().address.root))
        };
        self.services.get_or_try_init(read).await.cloned().unwrap_or_default()
    }

    /// Sends `request` to a server that the cluster named. It is never sent a password.
    pub async fn ask_service(&self, server: &Url, request: &RestRequest) -> Result<RestReply, RequestError> {
        self.managers.transport.exchange(server, Trust::Member, request).await
    }

    /// Reads `path` below the timeline server's record of apps. `None` if the cluster has no timeline server.
    pub async fn ask_timeline<D: Document>(&self, path: &[&str]) -> Option<Result<D::Content, RequestError>> {
        let server = self.services().await.timeline?;
        let request = RestRequest::get(&[&["ws", "v1", "applicationhistory", "apps"], path].concat()).large();
        Some(self.ask_service(&server, &request).await.and_then(|reply| reply.read::<D>()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_default_address_means_the_managers_own_host() {
        let manager = "https://rm:8090".parse().unwrap();
        let server = |address| server_at(address, &manager).map(String::from);
        for default in ["0.0.0.0:8190", "${yarn.timeline-service.hostname}:8190"] {
            assert_eq!(server(default).unwrap(), "https://rm:8190/");
        }
        assert_eq!([server("ts:8190"), server("")], [Some("https://ts:8190/".into()), None]);
        assert_eq!(history_server_in("http://h:19888/jobhistory/logs/").unwrap().as_str(), "http://h:19888/");
        assert_eq!(history_server_in("http://ts:8188/applicationhistory/logs"), None);
    }
}
