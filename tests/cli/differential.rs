//! Our policies against real YARN's answers.
