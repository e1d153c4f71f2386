//! Parsers for the files of other programs: Hadoop's XML, scheduler configurations, schedulers' logs and workload traces.
//!
//! Nothing here opens a file. The `inputs` module does that, and passes the text in.

pub mod decode_limit;
pub mod hadoop_xml;
mod json_yaml;
pub mod logs;
pub mod scheduler;
pub mod trace;
mod xml;
mod xml_entities;
pub mod yarn_site;
