// flags: -acc -gpu=managed
// expect: error scratch constructor
// A private vector would be empty, and device code cannot resize it.
#include <vector>

void smooth(double *a, int n) {
  std::vector<double> scratch(3);
#pragma acc parallel loop private(scratch) // <-- here
  for (int i = 0; i < n; i++) {
    scratch[0] = a[i];
    a[i] = scratch[0] / 2;
  }
}
