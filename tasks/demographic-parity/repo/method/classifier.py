"""Who earns over $50,000? The baseline aims at accuracy alone."""

from typing import Any

import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


class Classifier:
    def __init__(self) -> None:
        self.model = make_pipeline(StandardScaler(), LogisticRegression(C=1.0, max_iter=1000))

    def fit(self, X: pd.DataFrame, y: Any, sex: Any) -> None:
        self.model.fit(X, y)

    def predict(self, X: pd.DataFrame, sex: Any) -> Any:
        return self.model.predict(X)
