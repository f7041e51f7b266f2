"""Reads clusters, manifests and snapshots from files.

A file is unpacked (archives.py), parsed (text.py), flattened into documents (documents.py), sorted by what kind of dump
it is (dumps.py), and turned into views (views.py). Each step is a stream, so that one object is held at a time.
"""
