#include <keel/experiments/launch.h>

int main(int argc, char** argv) { return keel::launch(argc, argv); }
