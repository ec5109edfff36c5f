channels: [conda-forge, nodefaults]
dependencies:
  - gtest=1.17.0
  - rapidcheck=2023.4.13
  - pytest=9
  - pyyaml=6
  - imageio=2 # Gymnasium's MuJoCo tasks import these two
  - pyglfw=2
  - onnx=1.21
  - onnxruntime=1.24
  - safetensors=0.8
  - tensorboard=2.20
