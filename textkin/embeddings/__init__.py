"""The Encoder protocol, its registry and the built-in encoders."""
