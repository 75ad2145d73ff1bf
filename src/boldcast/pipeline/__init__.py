"""Plans a study's jobs and hands them to Snakemake."""
