"""Who the participants were, and whether a model serves some of them less well."""

import pandas as pd

from boldcast.report.results import Results
from boldcast.report.section import Section
from boldcast.report.tables import Table
from boldcast.study import paths


def subgroups(results: Results) -> Section:
    about = "Numbers are a mean (SD) or a median [quartiles]. Remitted means at any scored visit."
    people = Table("cohort", pd.read_parquet(paths.COHORT_TABLE), about)
    section = Section("Participants and subgroups", [people])
    if len(table := results.subgroups.assign(model=results.subgroups["model"].map(results.labels))):
        counts = pd.crosstab(table["model"], table["verdict"])
        counts = counts.reindex(columns=["pass", "inconclusive", "fail"])
        about = (
            "The bias test, over subgroups of sex, race, age and arm. One fails if its remission "
            "is under-predicted by more than 5 points over its whole interval, and passes if by "
            "less."
        )
        section.blocks.append(Table("bias", counts.fillna(0).reset_index(), about))
        section.blocks.extend(
            f"{row.model} under-predicts remission for {row.by} {row.subgroup} by "
            f"{row.under_prediction:.0%}."
            for row in table.query("verdict == 'fail'").itertuples()
        )
        details = Table("subgroups", table[["model", *table.columns.drop("model")]])
        section.blocks.append(Section("Every subgroup", [details], folded=True))
    return section
