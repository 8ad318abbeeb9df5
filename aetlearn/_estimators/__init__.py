"""The public estimators and their base classes. The stages of their fits are in ``_fitting``."""
