# From outcomes to the scored models under models/. Only neural models ask for a GPU.


rule outcomes:
    """Each sample's label, and what was known of it at the time of prediction."""
    input:
        unpack(study.needs("outcomes")),
    output:
        record("outcomes"),
    log:
        log("outcomes"),
    conda:
        "../../envs/training.yaml"
    resources:
        mem_mb=study.memory_mb("outcomes"),
        runtime=study.minutes("outcomes"),
    params:
        run=study.command,
    shell:
        "{params.run} {output:q} > {log:q}"


rule splits:
    """Participant-level splits, shared by all models."""
    input:
        unpack(study.needs("splits")),
    output:
        record("splits"),
    log:
        log("splits"),
    conda:
        "../../envs/training.yaml"
    resources:
        mem_mb=study.memory_mb("splits"),
        runtime=study.minutes("splits"),
    params:
        run=study.command,
    shell:
        "{params.run} {output:q} > {log:q}"


rule train:
    """One classical model on every split, and its final bundle."""
    input:
        unpack(study.needs("train")),
    output:
        record("train"),
    log:
        log("train"),
    conda:
        "../../envs/training.yaml"
    threads: study.threads("train")
    resources:
        mem_mb=study.memory_mb("train"),
        runtime=study.minutes("train"),
    params:
        run=study.command,
    shell:
        "{params.run} {output:q} {threads} > {log:q}"


rule train_gpu:
    """One neural model on every split, and its final bundle."""
    input:
        unpack(study.needs("train_gpu")),
    output:
        record("train_gpu"),
    log:
        log("train_gpu"),
    conda:
        "../../envs/training.yaml"
    threads: study.threads("train_gpu")
    resources:
        mem_mb=study.memory_mb("train_gpu"),
        runtime=study.minutes("train_gpu"),
        gpu=study.gpus("train_gpu"),
    params:
        run=study.command,
    shell:
        "{params.run} {output:q} {threads} > {log:q}"


rule evaluate:
    """Metrics with intervals, and the comparisons among models."""
    input:
        unpack(study.needs("evaluate")),
    output:
        record("evaluate"),
    log:
        log("evaluate"),
    conda:
        "../../envs/training.yaml"
    resources:
        mem_mb=study.memory_mb("evaluate"),
        runtime=study.minutes("evaluate"),
    params:
        run=study.command,
    shell:
        "{params.run} {output:q} > {log:q}"


rule explain:
    """What a model used, from held-out scans."""
    input:
        unpack(study.needs("explain")),
    output:
        record("explain"),
    log:
        log("explain"),
    conda:
        "../../envs/training.yaml"
    resources:
        mem_mb=study.memory_mb("explain"),
        runtime=study.minutes("explain"),
        gpu=study.gpus("explain"),
    params:
        run=study.command,
    shell:
        "{params.run} {output:q} > {log:q}"


rule predict:
    """The saved models on participants who have no outcome yet."""
    input:
        unpack(study.needs("predict")),
    output:
        record("predict"),
    log:
        log("predict"),
    conda:
        "../../envs/training.yaml"
    resources:
        mem_mb=study.memory_mb("predict"),
        runtime=study.minutes("predict"),
    params:
        run=study.command,
    shell:
        "{params.run} {output:q} > {log:q}"
