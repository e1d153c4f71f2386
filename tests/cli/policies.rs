//! Capacity and Fair, in simulations.
