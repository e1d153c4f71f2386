//! A ResourceManager's replies about one waiting app, kept with the verdict that they led to.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::binary::Operator;
use super::http::{Reply, Request, Server};

/// Most of a reply's bytes, and nothing that a verdict rests on.
const BULK: [&str; 12] = [
    "resourceInformations",
    "health",
    "queueAcls",
    "resourceInfo",
    "timeouts",
    "resourceSecondsMap",
    "preemptedResourceSecondsMap",
    "resourceUtilization",
    "nodeAttributesInfo",
    "minEffectiveCapacity",
    "maxEffectiveCapacity",
    "queueCapacityVectorInfo",
];

#[derive(Clone, Serialize, Deserialize)]
pub struct Recorded {
    /// The release, the kind of cluster and the seed.
    pub name: String,
    pub app: String,
    pub cause: String,
    pub detail: String,
    pub fix: String,
    /// The status and the body for each route.
    pub replies: BTreeMap<String, (u16, String)>,
}

/// The query matters only in that it tells live apps from ended ones.
fn route(request: &Request) -> String {
    format!("{}{}", request.path(), if request.target.contains("FINISHED") { "?ended" } else { "" })
}

/// Runs `why` against the ResourceManager at `url`. `None` if it finds that `app` is not waiting.
pub fn record(url: &str, name: &str, app: &str) -> Option<Recorded> {
    let replies = Arc::new(Mutex::new(BTreeMap::new()));
    let kept = Arc::clone(&replies);
    let url = url.to_owned();
    let relay = Server::start(move |request| {
        let plain = Request { headers: "accept: application/json\r\n".into(), ..request.clone() };
        let whole = String::from_utf8(plain.forward(&url)).unwrap();
        let (head, body) = whole.split_once("\r\n\r\n").unwrap();
        let status = head.split(' ').nth(1).unwrap().parse().unwrap();
        kept.lock().unwrap().insert(route(request), (status, trimmed(body)));
        Reply::status(status, body)
    });
    let verdict = ask(&relay, app)?;
    let field = |name: &str| verdict[name].as_str().unwrap_or_default().to_owned();
    let replies = replies.lock().unwrap().clone();
    Some(Recorded {
        name: name.into(),
        app: app.into(),
        cause: field("cause"),
        detail: field("detail"),
        fix: field("fix"),
        replies,
    })
}

pub fn ask(server: &Server, app: &str) -> Option<Value> {
    Operator::of(&server.url).json(&format!("why {app} --user yarn")).get(0).cloned()
}

/// Of the settings only the scheduler's are kept, since the others name this machine's folders.
fn trimmed(body: &str) -> String {
    let is_kept = |key: &str| {
        key == "yarn.resourcemanager.scheduler.class"
            || (key.starts_with("yarn.scheduler.") && !key.contains(".configuration."))
    };
    match serde_json::from_str::<Value>(body) {
        Ok(mut reply) => {
            if let Some(properties) = reply.get_mut("properties").and_then(Value::as_array_mut) {
                properties.retain(|property| property["key"].as_str().is_some_and(is_kept));
                properties.iter_mut().for_each(|property| drop(property.as_object_mut().unwrap().remove("resource")));
            }
            if let Some(properties) = reply.get_mut("property").and_then(Value::as_array_mut) {
                properties.retain(|property| property["name"].as_str().is_some_and(is_kept));
            }
            drop_bulk(&mut reply);
            reply.to_string()
        }
        Err(_) if body.contains("<configuration>") => {
            let pair = regex::Regex::new("<name>([^<]*)</name><value>[^<]*</value>").unwrap();
            let kept = pair.captures_iter(body).filter(|found| is_kept(&found[1]));
            format!(
                "<configuration>{}</configuration>",
                kept.map(|found| format!("<property>{}</property>", &found[0])).collect::<String>()
            )
        }
        Err(_) => body.chars().take(100).collect(),
    }
}

fn drop_bulk(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|key, _| !BULK.contains(&key.as_str()));
            fields.values_mut().for_each(drop_bulk);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_bulk),
        _ => {}
    }
}

impl Recorded {
    /// A server that answers as the ResourceManager did.
    pub fn serve(&self) -> Server {
        let replies = self.replies.clone();
        Server::start(move |request| match replies.get(&route(request)) {
            Some((status, body)) => Reply::status(*status, body),
            None => Reply::status(404, "<html>Not Found</html>"),
        })
    }
}

pub fn save(path: &str, records: &[impl Serialize]) {
    std::fs::write(path, zstd::encode_all(&serde_json::to_vec(records).unwrap()[..], 19).unwrap()).unwrap();
}

pub fn load<T: serde::de::DeserializeOwned>(compressed: &[u8]) -> Vec<T> {
    serde_json::from_slice(&zstd::decode_all(compressed).unwrap()).unwrap()
}
