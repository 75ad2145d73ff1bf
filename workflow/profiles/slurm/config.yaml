# boldcast run study.yaml -- --profile slurm
# Your account and partitions go in a profile of your own, or after this one: see docs/clusters.md.
executor: slurm
jobs: 200
# Memory and time rise with each attempt.
retries: 2
# A record may take a while to show on a shared file system.
latency-wait: 60
