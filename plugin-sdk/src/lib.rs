//! What the author of a Tenon target imports.
