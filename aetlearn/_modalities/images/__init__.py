"""Images: reading files and arrays, fixed and learned descriptors, and pretrained models."""
