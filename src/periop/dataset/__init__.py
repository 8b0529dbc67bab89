"""The analysis table: outcomes and features, built shard by shard."""
