//! Keeps stored files private to this user, and refuses files that another user could have written.

use std::fs::{self, DirBuilder, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use nix::unistd::{Gid, Group, Uid, User};

use crate::debug_log::OkOrLog;

const GROUP_WRITE: u32 = 0o020;
const WORLD_WRITE: u32 = 0o002;
/// The permission bits for the group and for everyone else.
pub const OTHERS: u32 = 0o077;

/// Creates a private folder, and any missing folders above it. A folder that exists is left as it is.
pub fn create_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Makes sure that `path` is a folder that only this user can use.
pub fn ensure_folder(path: &Path) -> io::Result<()> {
    create_folder(path)?;
    restrict_permissions(path)
}

/// Options that append to a file, and create it for this user alone.
pub fn append_options() -> OpenOptions {
    OpenOptions::new().create(true).append(true).mode(0o600).clone()
}

/// Removes other users' permissions from `path`, if it exists. Fails in the same cases as [`check_trusted`].
pub fn restrict_permissions(path: &Path) -> io::Result<()> {
    match check_trusted(path)? {
        Some(metadata) if metadata.mode() & OTHERS != 0 => {
            // A file system with no permissions, such as FAT, refuses this, but then there is nothing to remove.
            fs::set_permissions(path, Permissions::from_mode(metadata.mode() & !OTHERS))
                .ok_or_log("make a file private");
            Ok(())
        }
        _ => Ok(()),
    }
}

/// Checks that `path` can be trusted, and returns its metadata if it exists. Fails if another user owns it or can write
/// to it.
pub fn check_trusted(path: &Path) -> io::Result<Option<Metadata>> {
    let metadata = match fs::metadata(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        result => result?,
    };
    let refuse = |why: String| Err(io::Error::new(io::ErrorKind::PermissionDenied, why));
    let owner = Uid::from_raw(metadata.uid());
    if owner != Uid::effective() {
        let name = user_name(owner).unwrap_or_else(|| format!("user {owner}"));
        return refuse(format!("{} belongs to {name}, so it cannot be trusted; use one of your own", path.display()));
    }
    if metadata.mode() & WORLD_WRITE != 0 || (metadata.mode() & GROUP_WRITE != 0 && !has_personal_group(&metadata)) {
        return refuse(format!(
            "other users can write to {}, so it cannot be trusted; check what it holds, and run `chmod go-rwx` on it",
            path.display()
        ));
    }
    Ok(Some(metadata))
}

fn user_name(user: Uid) -> Option<String> {
    Some(User::from_uid(user).ok()??.name)
}

/// Whether the file's group has the name of its owner, and no other member. Many systems give each user such a group,
/// and then let the group write to every new file.
fn has_personal_group(file: &Metadata) -> bool {
    let Ok(Some(group)) = Group::from_gid(Gid::from_raw(file.gid())) else { return false };
    user_name(Uid::from_raw(file.uid()))
        .is_some_and(|owner| group.name == owner && group.mem.iter().all(|member| *member == owner))
}
