"""The Milvus back end, from the [cluster] extra. Milvus proposes records, and their true figures decide."""
