# From ROI signals to the Parquet tables under features/.


rule connectivity:
    """Denoising, Fisher z and node features, for some hash buckets of scans."""
    input:
        unpack(study.needs("connectivity")),
    output:
        record("connectivity"),
    log:
        log("connectivity"),
    conda:
        "../../envs/imaging.yaml"
    resources:
        mem_mb=study.memory_mb("connectivity"),
        runtime=study.minutes("connectivity"),
    params:
        run=study.command,
    shell:
        "{params.run} {output:q} > {log:q}"


rule feature_tables:
    """scans.parquet, the ROI tables and the duplicate scans."""
    input:
        unpack(study.needs("feature_tables")),
    output:
        record("feature_tables"),
    log:
        log("feature_tables"),
    conda:
        "../../envs/imaging.yaml"
    resources:
        mem_mb=study.memory_mb("feature_tables"),
        runtime=study.minutes("feature_tables"),
    params:
        run=study.command,
    shell:
        "{params.run} {output:q} > {log:q}"
