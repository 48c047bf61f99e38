// What the tests of test_pytest.py load with ctypes.
#include "tests/suites/pipeline.cuh"

extern "C" int pipeline(int waits) { return runPipeline(waits != 0); }
