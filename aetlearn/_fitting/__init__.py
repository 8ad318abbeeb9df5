"""The stages of a fit. They take a request or a config, return results, and know no estimator.

A stage trains the networks that it is given, and its ``run`` keeps the record. It changes no other
argument.
"""
