//! A saved stretch of any source.
