"""The only user of PyAV: probing, frames and sound on one clock, encoding and remuxing."""
