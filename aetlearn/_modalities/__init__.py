"""A package for each kind of input: its reader, representation, augmentation and defaults."""
