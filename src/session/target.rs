//! Decides which cluster is meant, and how to get in, from flags, the environment and the settings.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::formats::hadoop_xml::XmlError;
use crate::formats::yarn_site;
use crate::inputs::hadoop_conf;
use crate::model::action::Access;
use crate::model::text::Text;
use crate::net::client::{Client, ClientError, Door};
use crate::net::connection::{Connection, PlainHttp, SetupError};
use crate::net::secret::Secret;
use crate::net::state_dir::{Folder, FolderError, Tenant, read_token};
use crate::settings::files::read_text;
use crate::settings::{Context, OneOrMany, Settings, UnknownContext};
use crate::source::yarn::Site;
use crate::source::yarn::access::{Address, AddressError};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15);
const LONGEST_TIMEOUT: Duration = Duration::from_hours(24);

/// What the command line asks for.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    pub context: Option<String>,
    /// Each of these comes before the context's own.
    pub flags: Context,
    /// The one in the environment.
    pub token: Option<Secret>,
    /// Where this user's own server would be.
    pub own_server: Option<Folder>,
}

/// The cluster that is meant, with everything needed to open it.
#[derive(Clone, Debug)]
pub struct Target {
    /// The name of the context, if one was used.
    pub name: Option<Text>,
    pub backend: Backend,
    pub connection: Connection,
    pub access: Access,
    pub theme: Option<String>,
}

/// What kind of scheduler a target is, and where it is.
#[derive(Clone, Debug)]
pub enum Backend {
    Yarn(Site),
    Server(Door),
    /// One address, for which we hold a token. Only asking it shows which of the two it is.
    Detect(Door, Site),
}

/// Why no target could be made from the flags and the settings.
#[derive(Debug, thiserror::Error)]
pub enum TargetError {
    #[error(
        "no cluster is set; give --url http://rm:8088, --context or --hadoop-conf, set SCHEDTOP_URL or HADOOP_CONF_DIR, \
         or start `schedtop serve`"
    )]
    Missing,
    #[error("context `{0}` has neither `url` nor `hadoop_conf` nor `state_dir`")]
    EmptyContext(Text),
    #[error(
        "{0} names no ResourceManager; set yarn.resourcemanager.hostname.ID there for each of its rm-ids, or give --url"
    )]
    NoManager(PathBuf),
    #[error("in {0}")]
    Site(PathBuf, #[source] XmlError),
    #[error("cannot read the password from {0}")]
    Password(PathBuf, #[source] std::io::Error),
    #[error("a password needs a name to go with it; give --user")]
    Nameless,
    #[error("a timeout must be above zero, and at most 24h; give one such as 30s")]
    Timeout,
    #[error(transparent)]
    Context(#[from] UnknownContext),
    #[error(transparent)]
    Address(#[from] AddressError),
    #[error(transparent)]
    Setup(#[from] SetupError),
    #[error(transparent)]
    Token(#[from] FolderError),
    #[error(transparent)]
    Server(#[from] ClientError),
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl Choice {
    /// Another context. Of the flags, only `--read-only` goes along: the rest described the first cluster.
    pub fn switched_to(&self, context: &str) -> Self {
        let read_only = self.flags.read_only.filter(|read_only| *read_only);
        Self {
            context: Some(context.to_owned()),
            flags: Context { read_only, ..Context::default() },
            token: None,
            own_server: self.own_server.clone(),
        }
    }

    pub fn access(&self, context: Option<&Context>, settings: &Settings) -> Access {
        let read_only =
            self.flags.read_only.or(context.and_then(|context| context.read_only)).unwrap_or(settings.read_only);
        if read_only { Access::ReadOnly } else { Access::ReadWrite }
    }

    /// `password` is the one in the environment, which is for the cluster that was chosen first.
    pub fn resolve(&self, settings: &Settings, password: Option<Secret>) -> Result<Target, TargetError> {
        let flags = &self.flags;
        let is_flagged = flags.url.is_some() || flags.hadoop_conf.is_some() || flags.state_dir.is_some();
        let from_environment = variable("SCHEDTOP_URL").filter(|_| !is_flagged && self.context.is_none());
        let default = settings.default_context.as_ref().filter(|_| !is_flagged && from_environment.is_none());
        let (name, context) = self.context.as_ref().or(default).map(|name| settings.context(name)).transpose()?.unzip();
        let own = context.cloned().unwrap_or_default();

        let url = flags.url.clone().or(from_environment.map(OneOrMany::One)).or(own.url);
        let folder = flags.state_dir.clone().or(own.state_dir).map(Folder);
        let is_chosen = flags.state_dir.is_some();
        let url = url.filter(|_| !is_chosen || flags.url.is_some());
        let site = own.hadoop_conf.filter(|_| !is_chosen);
        let token = own.token_file.as_deref().map(read_token).transpose()?.or_else(|| self.token.clone());
        let commands = |lines: &Option<OneOrMany>| lines.as_ref().map(|lines| lines.all().to_vec()).unwrap_or_default();
        let site_at = |addresses, conf_folder| Site {
            addresses,
            conf_folder,
            decommission: commands(&own.decommission),
            recommission: commands(&own.recommission),
        };
        let backend = match (url, flags.hadoop_conf.clone().or(site), folder, name) {
            (Some(urls), _, folder, _) => {
                let addresses = urls.all().iter().flat_map(|url| url.split(',')).map(Address::parse);
                let site = site_at(addresses.collect::<Result<_, _>>()?, None);
                match door_to(&site.addresses, folder.or_else(|| self.own_server.clone()), token) {
                    None => Backend::Yarn(site),
                    Some(own_server @ Door::Folder(..)) => Backend::Server(own_server),
                    Some(door) => Backend::Detect(door, site),
                }
            }
            (None, Some(conf), ..) => Backend::Yarn(site_at(addresses_in(&conf)?, Some(conf))),
            (None, None, Some(folder), _) => Backend::Server(Door::Folder(folder, token)),
            (None, None, None, Some(name)) => return Err(TargetError::EmptyContext(name.as_str().into())),
            (None, None, None, None) => match (hadoop_conf::installed(), self.own_server.clone()) {
                (Some(conf), _) => Backend::Yarn(site_at(addresses_in(&conf)?, Some(conf))),
                (None, Some(folder)) if folder.tenant() != Tenant::Nobody => {
                    Backend::Server(Door::Folder(folder, token))
                }
                (None, _) => return Err(TargetError::Missing),
            },
        };
        let from_file = |path: PathBuf| match read_text(&path) {
            Ok(text) => Ok(Secret(text.trim_end_matches(['\r', '\n']).to_owned())),
            Err(cause) => Err(TargetError::Password(path, cause)),
        };
        let connection = Connection {
            user: flags.user.clone().or(own.user),
            password: own.password_file.map(from_file).transpose()?.or(password),
            plain_http: if flags.insecure_http || own.insecure_http {
                PlainHttp::Anywhere
            } else {
                PlainHttp::LoopbackOnly
            },
            ca_cert: flags.ca_cert.clone().or(own.ca_cert),
            client_cert: flags.client_cert.clone().or(own.client_cert),
            client_key: flags.client_key.clone().or(own.client_key),
            proxy: flags.proxy.clone().or(own.proxy).map(Secret),
            timeout: flags.timeout.or(own.timeout).unwrap_or(DEFAULT_TIMEOUT),
        };
        if connection.timeout.is_zero() || connection.timeout > LONGEST_TIMEOUT {
            return Err(TargetError::Timeout);
        }
        if connection.password.is_some() && connection.user.is_none() {
            return Err(TargetError::Nameless);
        }
        Ok(Target {
            name: name.map(|name| name.as_str().into()),
            connection,
            backend,
            access: self.access(context, settings),
            theme: own.theme,
        })
    }
}

/// Our own token goes only to the address that our own server holds now.
fn door_to(addresses: &[Address], folder: Option<Folder>, token: Option<Secret>) -> Option<Door> {
    let [Address { root, .. }] = addresses else { return None };
    let is_there = |folder: &Folder| match folder.tenant() {
        Tenant::Listening(own) => {
            let is_alias =
                root.host_str() == Some("localhost") && (root.scheme(), root.port()) == (own.scheme(), own.port());
            own == *root || is_alias
        }
        Tenant::Nobody | Tenant::Starting => false,
    };
    match folder.filter(is_there) {
        Some(folder) => Some(Door::Folder(folder, token)),
        None => Some(Door::Address(root.clone(), token?)),
    }
}

impl Target {
    /// A client, if this is a schedtop server.
    pub async fn server(&self) -> Result<Option<Client>, TargetError> {
        match &self.backend {
            Backend::Yarn(_) => Ok(None),
            Backend::Server(door) => Ok(Some(Client::new(door.clone(), &self.connection)?)),
            Backend::Detect(door, _) => {
                let client = Client::new(door.clone(), &self.connection)?;
                Ok(client.is_schedtop().await?.then_some(client))
            }
        }
    }

    /// The addresses or the folder, for people to read.
    pub fn places(&self) -> Vec<String> {
        match &self.backend {
            Backend::Yarn(site) | Backend::Detect(_, site) => site.addresses.iter().map(ToString::to_string).collect(),
            Backend::Server(Door::Address(url, _)) => vec![url.authority().to_owned()],
            Backend::Server(Door::Folder(folder, _)) => vec![folder.0.display().to_string()],
        }
    }
}

pub fn token_in_environment() -> Option<Secret> {
    variable("SCHEDTOP_TOKEN").map(|token| Secret(token.trim().to_owned()))
}

pub fn password_in_environment() -> Option<Secret> {
    variable("SCHEDTOP_PASSWORD").map(Secret)
}

fn addresses_in(folder: &Path) -> Result<Vec<Address>, TargetError> {
    let managers = hadoop_conf::site(folder).and_then(|site| yarn_site::managers(&site, &hadoop_conf::variable));
    let managers = managers.map_err(|error| TargetError::Site(folder.to_owned(), error))?;
    if managers.is_empty() {
        return Err(TargetError::NoManager(folder.join(hadoop_conf::YARN_SITE)));
    }
    let address =
        |manager: yarn_site::Manager| Ok(Address { id: manager.id.map(Into::into), ..Address::parse(&manager.url)? });
    managers.into_iter().map(address).collect()
}
