//! YARN's ids as numbers, which take less memory than their text and are quicker to look up.

use crate::model::app::AppId;
use crate::model::task::TaskId;

/// The two numbers in `application_1800000000000_0042`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AppNumber {
    cluster: u64,
    serial: u32,
}

/// What tells one of an app's containers from the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ContainerNumber {
    /// Counts the restarts of the ResourceManager. An id leaves it out while it is zero.
    epoch: u32,
    pub attempt: u32,
    pub serial: u64,
}

/// The numbers in `container_e03_1800000000000_0042_01_000007`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ContainerKey {
    pub app: AppNumber,
    pub number: ContainerNumber,
}

impl AppNumber {
    /// Reads the id of an app, or of one of its attempts.
    pub fn parse(id: &str) -> Option<Self> {
        let numbers =
            id.strip_prefix("application_").or_else(|| Some(id.strip_prefix("appattempt_")?.rsplit_once('_')?.0))?;
        let (cluster, serial) = numbers.split_once('_').filter(|(_, serial)| serial.len() >= 4)?;
        Some(Self { cluster: cluster.parse().ok()?, serial: serial.parse().ok()? })
    }

    pub fn id(self) -> AppId {
        format!("application_{}_{:04}", self.cluster, self.serial).into()
    }

    /// What to call an app whose name is unknown. It is short enough for a column of names.
    pub fn placeholder_name(self) -> String {
        format!("unnamed #{}", self.serial)
    }
}

impl ContainerKey {
    pub fn parse(id: &str) -> Option<Self> {
        let mut parts = id.strip_prefix("container_")?.split('_').peekable();
        let epoch = parts.next_if(|part| part.starts_with('e')).map_or(Some(0), |part| part[1..].parse().ok())?;
        let app = AppNumber { cluster: parts.next()?.parse().ok()?, serial: parts.next()?.parse().ok()? };
        let attempt = parts.next()?.parse().ok()?;
        // A shorter serial number is the end of a line that was cut.
        let serial = parts.next().filter(|serial| serial.len() >= 6)?.parse().ok()?;
        parts.next().is_none().then_some(Self { app, number: ContainerNumber { epoch, attempt, serial } })
    }

    pub fn id(self) -> TaskId {
        let ContainerNumber { epoch, attempt, serial } = self.number;
        let epoch = if epoch == 0 { String::new() } else { format!("e{epoch:02}_") };
        format!("container_{epoch}{}_{:04}_{attempt:02}_{serial:06}", self.app.cluster, self.app.serial).into()
    }
}
