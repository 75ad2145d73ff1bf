# A scan's own steps. On a cluster, those that share a T1w wait in the queue once, as a group.
# Each rule's output is its record, which lists the files that it wrote under imaging/.


rule normalize_anatomy:
    """T1w to template: bias field, affine, warp, brain and tissue masks."""
    input:
        unpack(study.needs("normalize_anatomy")),
    output:
        record("normalize_anatomy"),
    log:
        log("normalize_anatomy"),
    group:
        "scan"
    conda:
        study.imaging_environment
    resources:
        mem_mb=study.memory_mb("normalize_anatomy"),
        runtime=study.minutes("normalize_anatomy"),
    params:
        run=study.imaging_command,
    shell:
        "{params.run} {output:q} > {log:q}"


rule correct_motion:
    """Non-steady-state volumes, head motion, echoes and slice timing."""
    input:
        unpack(study.needs("correct_motion")),
    output:
        record("correct_motion"),
    log:
        log("correct_motion"),
    group:
        "scan"
    conda:
        study.imaging_environment
    resources:
        mem_mb=study.memory_mb("correct_motion"),
        runtime=study.minutes("correct_motion"),
    params:
        run=study.imaging_command,
    shell:
        "{params.run} {output:q} > {log:q}"


rule coregister:
    """Rigid BOLD to T1w, with distortion from a field map, and its alignment score."""
    input:
        unpack(study.needs("coregister")),
    output:
        record("coregister"),
    log:
        log("coregister"),
    group:
        "scan"
    conda:
        study.imaging_environment
    resources:
        mem_mb=study.memory_mb("coregister"),
        runtime=study.minutes("coregister"),
    params:
        run=study.imaging_command,
    shell:
        "{params.run} {output:q} > {log:q}"


rule extract_rois:
    """ROI signals and confounds from native voxels, for every atlas."""
    input:
        unpack(study.needs("extract_rois")),
    output:
        record("extract_rois"),
    log:
        log("extract_rois"),
    group:
        "scan"
    conda:
        study.imaging_environment
    resources:
        mem_mb=study.memory_mb("extract_rois"),
        runtime=study.minutes("extract_rois"),
    params:
        run=study.imaging_command,
    shell:
        "{params.run} {output:q} > {log:q}"


rule extract_fmriprep:
    """The same from fMRIPrep derivatives."""
    input:
        unpack(study.needs("extract_fmriprep")),
    output:
        record("extract_fmriprep"),
    log:
        log("extract_fmriprep"),
    conda:
        "../../envs/imaging.yaml"
    resources:
        mem_mb=study.memory_mb("extract_fmriprep"),
        runtime=study.minutes("extract_fmriprep"),
    params:
        run=study.command,
    shell:
        "{params.run} {output:q} > {log:q}"
