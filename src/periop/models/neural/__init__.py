"""Neural networks on one training loop. Only this package imports PyTorch."""
