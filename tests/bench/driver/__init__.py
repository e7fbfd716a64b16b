"""The driver of scripts/bench. docs/performance.md describes its method."""
