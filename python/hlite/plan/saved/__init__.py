"""The .hlite file, which docs/file-format.md specifies.

`container` lays out its bytes, `manifest` and `stored_module` are the part that every later release
must read, and `cache` holds the plans of one build.
"""
