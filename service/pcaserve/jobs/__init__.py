"""Fits over files, on threads or on Dask."""
