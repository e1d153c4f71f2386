//! Reads a cluster's scheduler file, and the site settings that go with it.
