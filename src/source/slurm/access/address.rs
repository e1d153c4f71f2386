//! The forms of `--url` that name a Slurm cluster.

use std::fmt;

use url::Url;

use crate::model::text::Text;

/// Where Slurm's commands are run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SlurmAddress {
    Local,
    /// `destination` is `HOST` or `USER@HOST`.
    Ssh {
        destination: String,
        port: Option<u16>,
    },
}

/// The error for a `slurm:` address that has some other form.
#[derive(Debug, thiserror::Error)]
#[error(
    "{0} is not the address of a Slurm cluster; write `slurm:` for this machine, or `slurm://[USER@]HOST[:PORT]` for ssh"
)]
pub struct SlurmAddressError(Text);

impl SlurmAddress {
    /// Returns `None` if `text` is some other kind of address, such as that of a ResourceManager on a host called `slurm`.
    pub fn parse(text: &str) -> Option<Result<Self, SlurmAddressError>> {
        let (scheme, rest) = text.trim().split_once(':')?;
        if !scheme.eq_ignore_ascii_case("slurm") || rest.starts_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
        let address = if rest.trim_matches('/').is_empty() { Some(Self::Local) } else { Self::over_ssh(text.trim()) };
        // What precedes an `@` may hold a password.
        Some(address.ok_or_else(|| SlurmAddressError(text.rsplit('@').next().unwrap_or_default().into())))
    }

    fn over_ssh(text: &str) -> Option<Self> {
        let url = Url::parse(text)
            .ok()
            .filter(|url| url.password().is_none() && url.path().len() <= 1 && url.query().is_none())?;
        let host = url.host_str()?.trim_matches(['[', ']']);
        // ssh would take a leading hyphen for an option, and passes both names to the shell of a `ProxyCommand`.
        let is_plain = |name: &str| {
            !name.starts_with('-') && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-:".contains(c))
        };
        let destination =
            if url.username().is_empty() { host.to_owned() } else { format!("{}@{host}", url.username()) };
        (is_plain(host) && is_plain(url.username())).then(|| Self::Ssh { destination, port: url.port() })
    }
}

impl fmt::Display for SlurmAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local => f.write_str("slurm"),
            Self::Ssh { destination, .. } => f.write_str(destination),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_names_reach_ssh() {
        let parse = |text| SlurmAddress::parse(text).map(Result::ok);
        assert_eq!(parse("slurm:"), Some(Some(SlurmAddress::Local)));
        let login = SlurmAddress::Ssh { destination: "ann@login1".into(), port: Some(2222) };
        assert_eq!(parse("slurm://ann@login1:2222/"), Some(Some(login)));
        assert_eq!([parse("slurm:8088"), parse("http://slurm:8088")], [None, None]);
        for text in ["slurm://-oProxyCommand=x", "slurm://a;b", "slurm://$(id)@host", "slurm:host", "slurm://host/path"]
        {
            assert_eq!(parse(text), Some(None), "{text}");
        }
        assert!(!SlurmAddress::parse("slurm://ann:secret@host").unwrap().unwrap_err().to_string().contains("secret"));
    }
}
