//! Reads a Hadoop configuration folder in the same way as Hadoop's own commands.

use std::path::{Path, PathBuf};

use crate::formats::hadoop_xml::{Properties, XmlError};
use crate::settings::files::read_text;

pub const YARN_SITE: &str = "yarn-site.xml";
/// The site's files, in the order in which Hadoop reads them. Hadoop has a default for whatever they leave out.
const SITE_FILES: [&str; 3] = ["core-site.xml", YARN_SITE, "resource-types.xml"];

/// The folder that the `yarn` command would read.
pub fn folder_from_env() -> Option<PathBuf> {
    let named = |name| std::env::var_os(name).filter(|folder| !folder.is_empty());
    named("YARN_CONF_DIR").or_else(|| named("HADOOP_CONF_DIR")).map(PathBuf::from)
}

/// Reads the site's settings. A folder with neither `yarn-site.xml` nor a scheduler's file is probably the wrong
/// folder, so that is an error.
pub fn site(folder: &Path) -> Result<Properties, XmlError> {
    let has_queues = ["capacity-scheduler.xml", "fair-scheduler.xml"].iter().any(|name| folder.join(name).exists());
    let mut site = Properties::default();
    for name in SITE_FILES {
        let path = folder.join(name);
        if path.exists() || (name == YARN_SITE && !has_queues) {
            site.load(&path.to_string_lossy(), &resolve)?;
        }
    }
    Ok(site)
}

/// Reads a configuration file, or a file that one includes.
pub fn resolve(file: &str) -> Result<String, String> {
    read_text(Path::new(file)).map_err(|cause| cause.to_string())
}

/// Looks up an environment variable, for `${env.NAME}` in a value.
pub fn env_var(name: &str) -> Option<String> {
    std::env::var(name).ok()
}
