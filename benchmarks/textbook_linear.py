"""The linear model as a researcher would script it: textbook_linear.py SERIES_DIR VISITS_TSV."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from nilearn.connectome import ConnectivityMeasure
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

final = pd.read_csv(sys.argv[2], sep="\t").query("visit == 'week8'")
series = [np.loadtxt(Path(sys.argv[1], f"{name}.tsv")) for name in final["participant_id"]]
tangent = ConnectivityMeasure(kind="tangent", vectorize=True, discard_diagonal=True)
model = make_pipeline(tangent, LogisticRegression(max_iter=2000))
folds = StratifiedKFold(5, shuffle=True, random_state=0)
with threadpool_limits(1):
    aucs = cross_val_score(model, series, final["hamd17"] <= 7, cv=folds, scoring="roc_auc")
print(f"{aucs.mean():.3f}")
