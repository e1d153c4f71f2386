//! A modelled cluster on a virtual clock.
