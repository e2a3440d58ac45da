//! A PTX simulator for testing the NVPTX target.
