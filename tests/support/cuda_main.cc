#include <gmock/gmock.h>

namespace keel {

std::vector<std::string> devices_under_test() { return {"cuda"}; }

}  // namespace keel

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
