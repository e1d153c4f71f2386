//! Stands in for a stock Apache Knox gateway: its routes to a ResourceManager, and what it rewrites in the replies.

use std::sync::Mutex;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;

use super::http::{Reply, Request, Server};

const SERVICE: &str = "/gateway/prod/resourcemanager";

pub struct Knox {
    pub server: Server,
    /// What a user gives as the cluster's address.
    pub url: String,
}

/// Stands in for Knox's cipher, whose salt is new each time. An encrypted id holds only its number here.
#[derive(Default)]
struct Cipher(Mutex<Vec<String>>);

impl Knox {
    /// Before the ResourceManager at `manager`.
    pub fn before(manager: &str) -> Self {
        let manager = manager.to_owned();
        let cipher = Cipher::default();
        let server = Server::start(move |request| route(request, &manager, &cipher));
        Self { url: format!("{}{SERVICE}", server.url), server }
    }
}

impl Cipher {
    fn encrypt(&self, id: &str) -> String {
        let mut issued = self.0.lock().unwrap();
        issued.push(id.to_owned());
        BASE64_URL_SAFE_NO_PAD.encode(format!("{:052}", issued.len() - 1))
    }

    fn decrypt(&self, encrypted: &str) -> Option<String> {
        let number = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(encrypted).ok()?).ok()?;
        self.0.lock().unwrap().get(number.parse::<usize>().ok()?).cloned()
    }
}

fn route(request: &Request, manager: &str, cipher: &Cipher) -> Reply {
    // There is no route to /jmx, /conf or a NodeManager.
    let Some(path) = request.path().strip_prefix(&format!("{SERVICE}/v1/cluster/")) else {
        return Reply::status(404, "");
    };
    let segments: Vec<_> = path.split('/').collect();
    let inner_path = match segments.as_slice() {
        ["nodes", encrypted] => match cipher.decrypt(encrypted) {
            Some(id) => format!("nodes/{id}"),
            None => return Reply::status(500, ""),
        },
        _ => path.to_owned(),
    };
    let target = format!("/ws/v1/cluster/{inner_path}{}", &request.target[request.path().len()..]);
    let headers = request.headers.split_inclusive('\n').filter(|line| !line.starts_with("accept-encoding")).collect();
    let whole = Request { target, headers, ..request.clone() }.forward(manager);
    let (rows, blanked, encrypted): (_, &[&str], _) = match segments.as_slice() {
        ["nodes"] => ("/nodes/node", &["nodeHostName", "nodeHTTPAddress"], Some("id")),
        ["nodes", _] => ("/node", &["nodeHostName", "nodeHTTPAddress"], Some("id")),
        ["apps"] => ("/apps/app", &["amContainerLogs", "amHostHttpAddress", "trackingUrl"], None),
        ["apps", _] => ("/app", &["amContainerLogs", "amHostHttpAddress", "trackingUrl"], None),
        ["apps", _, "appattempts"] => ("/appAttempts/appAttempt", &["nodeHttpAddress", "logsLink"], Some("nodeId")),
        _ => return Reply::Raw(whole),
    };
    let text = String::from_utf8_lossy(&whole);
    let body = text.split_once("\r\n\r\n").filter(|(head, _)| head[8..].starts_with(" 200"));
    let Some(mut body) = body.and_then(|(_, body)| serde_json::from_str::<Value>(body).ok()) else {
        return Reply::Raw(whole);
    };
    let rows = match body.pointer_mut(rows) {
        Some(Value::Array(rows)) => rows.iter_mut().collect(),
        one => Vec::from_iter(one),
    };
    for (key, value) in rows.into_iter().filter_map(Value::as_object_mut).flatten() {
        if blanked.contains(&key.as_str()) {
            *value = "".into();
        } else if let Some(id) = value.as_str().filter(|id| Some(key.as_str()) == encrypted && id.contains(':')) {
            *value = cipher.encrypt(id).into();
        }
    }
    Reply::ok(&body)
}
