"""The study file, the scans that it names, and where results go. Imports no array library."""
