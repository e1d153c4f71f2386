//! Finds the ResourceManagers in `yarn-site.xml`, as the `yarn` command does.

use super::hadoop_xml::{Properties, XmlError};

const RM: &str = "yarn.resourcemanager";

#[derive(Debug, PartialEq)]
pub struct Manager {
    pub id: Option<String>,
    pub url: String,
}

/// Empty if the file names none.
pub fn managers(site: &Properties, environment: &dyn Fn(&str) -> Option<String>) -> Result<Vec<Manager>, XmlError> {
    let get = |key: &str| site.get(key, environment);
    let is = |key: &str, value: &str| Ok(get(key)?.is_some_and(|set| set.eq_ignore_ascii_case(value)));
    let (scheme, address_key, port) = if is("yarn.http.policy", "HTTPS_ONLY")? {
        ("https", "webapp.https.address", 8090)
    } else {
        ("http", "webapp.address", 8088)
    };
    let ids: Vec<Option<String>> = match get(&format!("{RM}.ha.rm-ids"))? {
        Some(ids) if is(&format!("{RM}.ha.enabled"), "true")? => {
            ids.split(',').map(str::trim).filter(|id| !id.is_empty()).map(|id| Some(id.to_owned())).collect()
        }
        _ => vec![None],
    };
    let mut managers = Vec::new();
    for id in ids {
        let suffix = id.as_ref().map(|id| format!(".{id}")).unwrap_or_default();
        let host = get(&format!("{RM}.hostname{suffix}"))?;
        let address = get(&format!("{RM}.{address_key}{suffix}"))?;
        let (named, named_port) =
            match address.as_deref().map(|address| address.rsplit_once(':').unwrap_or((address, ""))) {
                Some((host, port)) => (Some(host), port.parse::<u16>().ok()),
                None => (None, None),
            };
        // 0.0.0.0 says where it listens, not where it is.
        let host = named.filter(|name| *name != "0.0.0.0").or(host.as_deref()).or(named);
        managers
            .extend(host.map(|host| Manager { id, url: format!("{scheme}://{host}:{}", named_port.unwrap_or(port)) }));
    }
    Ok(managers)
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
        assert!(found(&[]).is_empty());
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
