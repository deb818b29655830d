// flags: -acc
// expect: pass
// A clause on a vector's elements satisfies `default(present)` and `default(none)`.
#include <cstdio>
#include <vector>

int main() {
  std::vector<int> values(100);
#pragma acc parallel loop default(present) copy(values[0:100])
  for (int i = 0; i < 100; i++) values[i] = i;
#pragma acc parallel loop default(none) copy(values[0:100])
  for (int i = 0; i < 100; i++) values[i] *= 2;
  if (values[99] == 198) std::puts("PASS");
}
