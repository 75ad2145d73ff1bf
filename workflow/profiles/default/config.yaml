# Snakemake finds this through the `profiles` link beside the Snakefile.

# A record's name holds a digest of its inputs, settings and code, so nothing else need be compared.
rerun-triggers: mtime
# Outputs appear whole or not at all, and Boldcast holds a lock that ends with its process.
rerun-incomplete: true
nolock: true
keep-going: true
scheduler: greedy
