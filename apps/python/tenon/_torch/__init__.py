"""From PyTorch modules to graph files. Importing this package imports PyTorch."""
