channels: [conda-forge, nodefaults]
dependencies:
  - clang-tools=22.1
  - clang-22=22.1 # for the compiler headers that clang-tidy reads
  - shellcheck=0.11
  - ruff=0.16
  - mypy=1.20
