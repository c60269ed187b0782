"""The two models as MLflow loads them."""
