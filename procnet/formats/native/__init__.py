"""The procnet format, which is TOML and holds every kind of model."""

VERSION = 1
