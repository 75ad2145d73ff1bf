# Differential treatment benefit, pooled over trials. Copy this beside your data.
#
# patients.tsv has one row for each patient: participant_id, study, arm, remitted (0 or 1), age,
# sex, race, and the baseline items of whichever scales their trial used (hamd17_01, madrs_01...).
title: Differential treatment benefit
output: results
clinical: {table: patients.tsv}
outcome: {column: remitted}
models: [{name: benefit, trials: 30}]
evaluation: {scheme: kfold, folds: 5, seed: 0}
