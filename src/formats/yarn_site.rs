//! Finds the ResourceManagers in `yarn-site.xml`, as the `yarn` command does.

use super::hadoop_xml::{Properties, XmlError};

const RM: &str = "yarn.resourcemanager";
/// The addresses of a ResourceManager's other services, any of which names its host.
const RPC_ADDRESSES: [&str; 4] = ["address", "scheduler.address", "resource-tracker.address", "admin.address"];
/// A wildcard address says where a server listens, not where it is. To a client it means the client's own machine.
const WILDCARDS: [&str; 3] = ["0.0.0.0", "[::]", "::"];
const LOCALHOST: &str = "127.0.0.1";

/// The web address of one ResourceManager.
#[derive(Debug, PartialEq)]
pub struct ManagerAddress {
    /// Its id in `yarn.resourcemanager.ha.rm-ids`, if high availability is on.
    pub id: Option<String>,
    pub url: String,
}

/// Lists the ResourceManagers that `site` configures. A single ResourceManager with no address is taken to be on this
/// machine. With high availability, one that has no address is left out.
pub fn managers(
    site: &Properties,
    environment: &dyn Fn(&str) -> Option<String>,
) -> Result<Vec<ManagerAddress>, XmlError> {
    let get = |key: &str| site.get(key, environment);
    let has_value = |key: &str, value: &str| Ok(get(key)?.is_some_and(|set| set.eq_ignore_ascii_case(value)));
    let (scheme, address_key, port) = if has_value("yarn.http.policy", "HTTPS_ONLY")? {
        ("https", "webapp.https.address", 8090)
    } else {
        ("http", "webapp.address", 8088)
    };
    let ids: Vec<Option<String>> = match get(&format!("{RM}.ha.rm-ids"))? {
        Some(ids) if has_value(&format!("{RM}.ha.enabled"), "true")? => {
            ids.split(',').map(str::trim).filter(|id| !id.is_empty()).map(|id| Some(id.to_owned())).collect()
        }
        _ => vec![None],
    };
    let mut managers = Vec::new();
    for id in ids {
        let suffix = id.as_ref().map(|id| format!(".{id}")).unwrap_or_default();
        let get_for_manager = |name: &str| get(&format!("{RM}.{name}{suffix}"));
        let web = get_for_manager(address_key)?;
        let port = web.as_deref().and_then(|address| split_host_port(address).1).unwrap_or(port);
        let mut addresses = vec![web, get_for_manager("hostname")?];
        for name in RPC_ADDRESSES {
            addresses.push(get_for_manager(name)?);
        }
        // Hadoop's default for the host name, which an address may refer to, is a wildcard.
        let hosts: Vec<_> = addresses.iter().flatten().map(|address| split_host_port(address).0).collect();
        let named = hosts.iter().find(|host| !WILDCARDS.contains(host) && **host != format!("${{{RM}.hostname}}"));
        let host = named.copied().or((id.is_none() || !hosts.is_empty()).then_some(LOCALHOST));
        managers.extend(host.map(|host| ManagerAddress { id, url: format!("{scheme}://{host}:{port}") }));
    }
    Ok(managers)
}

/// Splits an address into its host and, if it has one, its port.
fn split_host_port(address: &str) -> (&str, Option<u16>) {
    match address.rsplit_once(':') {
        Some((host, port)) if !address.ends_with([']', ':', '}']) || port.starts_with("${") => {
            (host, port.parse().ok())
        }
        _ => (address, None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::hadoop_xml::tests::site;

    fn found(pairs: &[(&str, &str)]) -> Vec<String> {
        let managers = managers(&site(pairs), &|_| None).unwrap();
        managers.into_iter().map(|manager| format!("{} {}", manager.id.unwrap_or_default(), manager.url)).collect()
    }

    #[test]
    fn a_host_name_alone_gets_the_default_port() {
        assert_eq!(found(&[("yarn.resourcemanager.hostname", "rm")]), [" http://rm:8088"]);
        assert_eq!(
            found(&[("yarn.resourcemanager.hostname", "rm"), ("yarn.resourcemanager.webapp.address", "0.0.0.0:99")]),
            [" http://rm:99"]
        );
    }

    #[test]
    fn a_site_may_rely_on_hadoops_defaults() {
        let key = |name: &str| format!("{RM}.{name}");
        for (pairs, expected) in [
            (vec![("address", "rm:8032")], " http://rm:8088"),
            (vec![("scheduler.address", "[::1]:8030")], " http://[::1]:8088"),
            (vec![("hostname", "0.0.0.0"), ("address", "rm:8032"), ("webapp.address", "0.0.0.0:99")], " http://rm:99"),
            (vec![("address", "rm:8032"), ("webapp.address", "${yarn.resourcemanager.hostname}:99")], " http://rm:99"),
            (vec![], " http://127.0.0.1:8088"),
            (
                vec![
                    ("ha.enabled", "true"),
                    ("ha.rm-ids", "a,b,c"),
                    ("address.a", "one:8032"),
                    ("address.b", "two:8032"),
                ],
                "a http://one:8088, b http://two:8088",
            ),
        ] {
            let keys: Vec<_> = pairs.iter().map(|(name, _)| key(name)).collect();
            let pairs: Vec<_> = keys.iter().zip(&pairs).map(|(key, (_, value))| (key.as_str(), *value)).collect();
            assert_eq!(found(&pairs).join(", "), expected);
        }
    }

    #[test]
    fn each_manager_of_a_pair_is_found_by_its_id() {
        let pairs = [
            ("yarn.http.policy", "https_only"),
            ("yarn.resourcemanager.ha.enabled", "TRUE"),
            ("yarn.resourcemanager.ha.rm-ids", "rm1, rm2,"),
            ("yarn.resourcemanager.hostname.rm1", "a"),
            ("yarn.resourcemanager.hostname.rm2", "b"),
            ("yarn.resourcemanager.webapp.https.address.rm2", "${yarn.resourcemanager.hostname.rm2}:1"),
        ];
        assert_eq!(found(&pairs), ["rm1 https://a:8090", "rm2 https://b:1"]);
    }
}
