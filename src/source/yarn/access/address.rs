//! Works out where a ResourceManager's API is from whatever address someone pasted.

use std::fmt;

use url::Url;

use crate::model::text::Text;

/// The URLs of one ResourceManager.
#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    /// Its id among the cluster's ResourceManagers, such as `rm2`.
    pub id: Option<Text>,
    /// The web root, where `/jmx` and `/conf` are.
    pub root: Url,
    /// The base of the REST API, which ends in `/v1/cluster`.
    pub api: Url,
}

/// Why some text cannot be used as a ResourceManager's address.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum AddressError {
    #[error("`{0}` is not an address; give one such as http://rm.example.com:8088")]
    Malformed(Text),
    #[error("an address must not hold a name or password, which others could see; use --user and SCHEDTOP_PASSWORD")]
    Credentials,
}

impl Address {
    /// Accepts `host:port`, the URL of a page of the web interface, the URL of the API, or a Knox gateway's URL.
    pub fn parse(text: &str) -> Result<Self, AddressError> {
        let text = text.trim();
        if text.contains('@') {
            return Err(AddressError::Credentials);
        }
        let with_scheme = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
        let url = Url::parse(&with_scheme).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| AddressError::Malformed(text.into()))?;

        let segments: Vec<_> = url.path().split('/').filter(|segment| !segment.is_empty()).collect();
        // People paste the address of a page of the web interface, or of the API itself.
        let page = segments.iter().rposition(|segment| ["cluster", "ui2"].contains(segment));
        let gateway = segments.iter().position(|segment| *segment == "resourcemanager");
        let (root, version): (&[&str], &[&str]) = match (&segments[..page.unwrap_or(segments.len())], gateway) {
            ([root @ .., "ws", "v1"], _) => (root, &["ws", "v1"]),
            ([root @ .., "v1"], _) => (root, &["v1"]),
            // Knox serves the API without `/ws`.
            (_, Some(service)) => (&segments[..=service], &["v1"]),
            (root, None) => (root, &["ws", "v1"]),
        };
        let at = |path: &[&str]| {
            let mut url = url.clone();
            url.set_path(&path.join("/"));
            url.set_query(None);
            url.set_fragment(None);
            url
        };
        Ok(Self { id: None, root: at(root), api: at(&[root, version, &["cluster"]].concat()) })
    }

    /// Whether the address has the form in which the Knox gateway serves the API.
    pub fn is_gateway(&self) -> bool {
        !self.api.path().ends_with("/ws/v1/cluster")
    }
}

/// Shows `host:port`, and the path that tells apart the clusters behind one gateway.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.root.authority(), self.root.path().trim_end_matches('/'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_pasted_address_leads_to_the_api() {
        for (pasted, api) in [
            ("rm:8088", "http://rm:8088/ws/v1/cluster"),
            (" http://rm:8088/ ", "http://rm:8088/ws/v1/cluster"),
            ("http://rm:8088/cluster/apps/RUNNING?x=1", "http://rm:8088/ws/v1/cluster"),
            ("http://rm:8088/ui2/#/cluster-overview", "http://rm:8088/ws/v1/cluster"),
            ("http://rm:8088/ws/v1/cluster/info", "http://rm:8088/ws/v1/cluster"),
            ("https://edge/yarn/", "https://edge/yarn/ws/v1/cluster"),
            (
                "https://knox:8443/gateway/prod/resourcemanager",
                "https://knox:8443/gateway/prod/resourcemanager/v1/cluster",
            ),
            (
                "https://knox/gateway/cluster/resourcemanager/",
                "https://knox/gateway/cluster/resourcemanager/v1/cluster",
            ),
            ("https://knox/g/p/rm/v1/cluster", "https://knox/g/p/rm/v1/cluster"),
        ] {
            assert_eq!(Address::parse(pasted).unwrap().api.as_str(), api);
        }
    }

    #[test]
    fn a_password_in_an_address_is_refused_and_not_repeated() {
        assert_eq!(Address::parse("https://bob:hunter2@rm:99999"), Err(AddressError::Credentials));
        assert!(matches!(Address::parse("ftp://rm"), Err(AddressError::Malformed(_))));
    }
}
