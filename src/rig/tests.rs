//! The rig with a job that is not mining.
