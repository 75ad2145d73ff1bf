# Symptom trajectories: the week-8 outcome from the first four weeks. Copy this beside your data.
#
# visits.tsv has one row for each participant and visit (baseline, week4, week8), with the 17 items
# hamd17_01 to hamd17_17, or just the total hamd17; and arm, age, sex and race if you have them.
title: Symptom trajectories
output: results
clinical: {table: visits.tsv}
outcome: {scale: hamd17, visit: week8, predict_from: week4}
models:
  - trajectory
  - {name: trajectory, id: trajectory-published, preset: published}
# The placebo arm is kept out of training, and the final rules are then tried on it.
# Other trials replicate the same way: cohort_column: study, held_out: [their names]
evaluation: {scheme: kfold, folds: 5, cohort_column: arm, held_out: [placebo], seed: 0}
