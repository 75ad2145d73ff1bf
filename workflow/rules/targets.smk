# What `boldcast run STUDY TARGET` can ask for.


rule report:
    default_target: True
    input:
        study.target("report"),
        lambda _: [report(file, category=kind) for file, kind in study.results()],


rule models:
    input:
        study.target("models"),


rule features:
    input:
        study.target("features"),


rule anatomy:
    input:
        study.target("anatomy"),
