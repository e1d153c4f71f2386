//! The settings that bear on scheduling. Only these are ever read out of a cluster's configuration.

use crate::model::cluster::SchedulerSettings;
use crate::source::yarn::access::{Fault, Request};
use crate::source::yarn::api::Api;
use crate::source::yarn::wire::cluster::{Settings, SettingsReply};

const PREFIXES: [&str; 10] = [
    "yarn.scheduler.capacity.",
    "yarn.scheduler.fair.",
    "yarn.scheduler.minimum-allocation-",
    "yarn.scheduler.maximum-allocation-",
    "yarn.scheduler.increment-allocation-",
    "yarn.resource-types",
    "yarn.resourcemanager.scheduler.class",
    "yarn.resourcemanager.scheduler.monitor.",
    "yarn.resourcemanager.monitor.capacity.preemption.",
    "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms",
];
const KEYS: [&str; 3] = ["yarn.acl.enable", "yarn.cluster.max-application-priority", "yarn.node-labels.enabled"];
/// A site may add keys of its own under those prefixes. Only a key's last part is tested, since a queue may have any name.
const SECRET_WORDS: [&str; 7] = ["passw", "secret", "token", "credential", "keytab", "key", "auth"];

fn is_allowed(key: &str) -> bool {
    let last = key.rsplit('.').next().unwrap_or(key).to_ascii_lowercase();
    (KEYS.contains(&key) || PREFIXES.iter().any(|prefix| key.starts_with(prefix)))
        && !SECRET_WORDS.iter().any(|word| last.contains(word))
}

/// `/scheduler-conf` answers only where queues can be changed over REST.
pub async fn stored(api: &Api) -> Result<Settings, Fault> {
    api.get::<SettingsReply>(Request::get(&["scheduler-conf"]).large()).await
}

/// What is stored is the later word.
pub async fn read(api: &Api) -> Result<SchedulerSettings, Fault> {
    // A standby would give its own.
    api.info().await?;
    let stored = stored(api).await.unwrap_or_default();
    let pairs = api.try_settings().await?.into_pairs().chain(stored.into_pairs());
    let settings: SchedulerSettings =
        pairs.filter(|(key, _)| is_allowed(key)).map(|(key, value)| (key.into(), value.into())).collect();
    if settings.is_empty() {
        return Err(Fault::Impossible("the cluster does not show its settings to this caller".into()));
    }
    Ok(settings)
}
