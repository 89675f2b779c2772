"""Stores and collections, written once above two back ends: a local folder, and Milvus."""
