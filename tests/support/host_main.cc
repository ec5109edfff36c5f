#include "support/devices.h"
#include "support/simulated_device.h"

std::vector<std::string> keel::devices_under_test() { return {"cpu", simulated::kDevice}; }

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
