"""The package's version. Bazel loads this file too, through python/version.bzl."""

VERSION = "0.1.0"
