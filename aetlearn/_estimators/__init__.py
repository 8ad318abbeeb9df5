"""The scikit-learn side: parameters, validation, "auto" and fitted attributes."""
