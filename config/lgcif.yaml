# The LGCIF-GNN paper's design: 5-fold cross-validation in a training cohort, then one final model
# on an internal and an external validation cohort. Copy this beside your data.
#
# visits.tsv has one row for each participant and visit (baseline, and week8 or week12), with
# cohort (training, internal or external) and the columns under `features`.
title: LGCIF-GNN
output: results
# For DPARSF's files: pattern: "ROISignals_{participant}.mat". For images: {source: bids, path: bids}
scans: {source: timeseries, path: series, pattern: "{participant}.npy", tr: 2.0}
# A reconstruction of the paper's 70 ROIs. To use your own list:
# [{name: own70, rois: rois.tsv, radius_mm: 5, space: MNI152NLin6Asym}]
atlases: [reward70]
clinical:
  table: visits.tsv
  features:
    [education, sex, age, site, duration, qlesq_items, ymrs_items, hamd17_items, qlesq, ymrs, hamd17]
# For week 8 or else 12: visit: [week8, week12]
outcome: {scale: hamd17, visit: week8}
models: [lgcif, lgcif-clinical, lgcif-imaging]
evaluation: {scheme: kfold, folds: 5, held_out: [internal, external], seed: 0}
