# The NetHGL paper's design: remission at each scan's own visit, over ten balanced splits, with the
# seven baselines, the four ablations and the interpretation. Copy this beside your data.
#
# visits.tsv has one row for each participant and visit: participant_id, visit (day0, day5...),
# madrs, arm (sham or active), age and sex. Sessions are named as the visits are.
title: NetHGL
output: results
# For raw images: {source: bids, path: bids}
scans:
  source: timeseries
  path: series
  pattern: "{participant}_ses-{session}_run-{run}.npy"
  tr: 2.0
atlases: [schaefer400-tian3]
clinical: {table: visits.tsv}
outcome: {scale: madrs, visit: concurrent}
models:
  - nethgl
  - svm
  - random-forest
  - cnn
  - gcn
  - graphsage
  - gat
  - braingnn
  - nethgl-cross-network
  - nethgl-mean-pooling
  - nethgl-no-messages
  - nethgl-7networks
evaluation: {scheme: balanced, repeats: 10, test_share: 0.15, validation_share: 0.1647, seed: 0}
