# What building and running Keel needs. scripts/environments/ adds what only tests, linters and
# video need. `./run --cuda` swaps the LibTorch build.
channels: [conda-forge, nodefaults]
dependencies:
  - libtorch=2.10.0=cpu_mkl*
  - eigen=5.0.1
  - yaml-cpp=0.8.0
  - nlohmann_json=3.12.0
  - cpptrace=1.0.4
  - openmpi=5.0
  - glfw=3.5
  - libegl-devel=1.7
  - gxx_linux-64=14
  - sysroot_linux-64=2.34 # the oldest glibc that a build runs on, whatever the host's is
  - cmake=4
  - ninja=1
  - ccache=4
  - python=3.12
  - numpy=2 # or pip would add one that the test group then overwrites
  - pip
  - pip:
      # MuJoCo's own build, which uses AVX and steps faster than conda-forge's.
      - mujoco-core==4.2.0
      - gymnasium==1.4.0 # for its MJCF models
