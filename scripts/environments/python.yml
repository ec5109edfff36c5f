channels: [conda-forge, nodefaults]
dependencies:
  - pytorch=2.10.0 # the Python side of the LibTorch that is already there
