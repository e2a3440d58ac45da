//! Everything that crosses the boundary between Tenon and its target plugins.
