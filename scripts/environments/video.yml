channels: [conda-forge, nodefaults]
dependencies:
  - mesalib=26.2
  - ffmpeg=8
