"""CausalML's meta-learners are left out: they need XGBoost, LightGBM and SHAP."""
