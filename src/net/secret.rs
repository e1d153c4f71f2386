//! A wrapper that keeps passwords and tokens out of messages and the debug log.

use std::fmt;

/// Text that is, or may hold, a secret. It has no `Display`, and its `Debug` hides it.
#[derive(Clone)]
pub struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(hidden)")
    }
}
