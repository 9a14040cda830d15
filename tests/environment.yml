# Python for the end-to-end tests and the PyTorch references.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pytest
  - numpy
  - safetensors
  - pytorch-cpu=*=cpu_generic*
  - torchvision=*=cpu*
