"""Sharing a worker's CPUs and memory among its requests and jobs."""
