"""The training loop, with optimisers, devices, checkpoints and batched inference."""
