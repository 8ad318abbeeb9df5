"""The stages of a fit. They read parameters or a config, return results, and set no attribute.

A stage trains the networks that it is given, and its ``run`` keeps the record. It changes no other
argument.
"""
