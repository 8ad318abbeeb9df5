"""Tensors and JSON in one safetensors file."""
