//! Other programs' files, turned into our values.

mod document;
mod entities;
pub mod hadoop_xml;
pub mod item_budget;
pub mod scheduler;
pub mod trace;
mod xml;
pub mod yarn_site;
