# report.html, and its figures under figures/.


rule write_report:
    """One page that opens with no network."""
    input:
        unpack(study.needs("report")),
    output:
        record("report"),
    log:
        log("report"),
    conda:
        "../../envs/imaging.yaml"
    resources:
        mem_mb=study.memory_mb("report"),
        runtime=study.minutes("report"),
    params:
        run=study.command,
    shell:
        "{params.run} {output:q} > {log:q}"
