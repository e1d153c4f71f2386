//! Other programs' files, turned into our values.

pub mod hadoop_xml;
pub mod scheduler;
pub mod trace;
pub mod yarn_site;
