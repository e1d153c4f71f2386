//! Keeps our stored files from other users, and refuses those that another user could have written.

use crate::debug_log::OkOrLog;
use std::fs::{self, DirBuilder, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use nix::unistd::{Gid, Group, Uid, User};

const GROUP_WRITES: u32 = 0o020;
const ANYONE_WRITES: u32 = 0o002;
/// Every right of the group's and of everyone else's.
pub const OTHERS: u32 = 0o077;

/// Makes a folder and any that are missing above it. One that exists is left as it is.
pub fn create_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Makes sure that `path` is a folder that only this user can use.
pub fn folder(path: &Path) -> io::Result<()> {
    create_folder(path)?;
    tighten(path)
}

/// Options that append to a file, and create it for this user alone.
pub fn file() -> OpenOptions {
    OpenOptions::new().create(true).append(true).mode(0o600).clone()
}

/// Takes other users' rights off `path`, if it exists. It fails where [`trust`] does.
pub fn tighten(path: &Path) -> io::Result<()> {
    match trust(path)? {
        Some(found) if found.mode() & OTHERS != 0 => {
            // A file system with no modes, such as FAT, refuses this. It then has nothing to tighten.
            fs::set_permissions(path, Permissions::from_mode(found.mode() & !OTHERS)).ok_or_log("make a file private");
            Ok(())
        }
        _ => Ok(()),
    }
}

/// What is at `path`, if anything. It fails if another user owns that, or can write to it.
pub fn trust(path: &Path) -> io::Result<Option<Metadata>> {
    let found = match fs::metadata(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        result => result?,
    };
    let refuse = |why: String| Err(io::Error::new(io::ErrorKind::PermissionDenied, why));
    let owner = Uid::from_raw(found.uid());
    if owner != Uid::effective() {
        let name = user_name(owner).unwrap_or_else(|| format!("user {owner}"));
        return refuse(format!("{} belongs to {name}, so it cannot be trusted; use one of your own", path.display()));
    }
    if found.mode() & ANYONE_WRITES != 0 || (found.mode() & GROUP_WRITES != 0 && !has_personal_group(&found)) {
        return refuse(format!(
            "other users can write to {}, so it cannot be trusted; check what it holds, and run `chmod go-rwx` on it",
            path.display()
        ));
    }
    Ok(Some(found))
}

fn user_name(user: Uid) -> Option<String> {
    Some(User::from_uid(user).ok()??.name)
}

/// Many systems give each user a group of that user's name, and then let the group write to every new file.
fn has_personal_group(file: &Metadata) -> bool {
    let Ok(Some(group)) = Group::from_gid(Gid::from_raw(file.gid())) else { return false };
    user_name(Uid::from_raw(file.uid()))
        .is_some_and(|owner| group.name == owner && group.mem.iter().all(|member| *member == owner))
}
