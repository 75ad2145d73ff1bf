# A simulated study. truth/ holds the signals and head motion that were planted in the raw scans.
title: Boldcast demo
simulated: true
output: results
scans:
  - {source: bids, path: bids, task: rest}
  - {source: timeseries, path: series, pattern: "{atlas}/{participant}.tsv", tr: 2.0, denoise: false}
template: bundled
atlases: [schaefer400-tian3-nearest, reward70]
clinical: {table: visits.tsv}
outcome: {scale: hamd17, visit: week8, predict_from: week4}
models:
  - {name: stack, graph_folds: 2}
  - linear
  - {name: nethgl, epochs: 12, patience: 8, permutations: 1000}
  - {name: lgcif, atlases: [reward70], epochs: 12}  # The paper has 200 epochs.
  - trajectory
  - {name: benefit, trials: 5}
evaluation: {scheme: kfold, folds: 5, seed: 0}
