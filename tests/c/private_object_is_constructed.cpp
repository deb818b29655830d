// flags: -acc
// expect: pass
// The default constructor runs for a `private` object.
#include <cstdio>
struct Accumulator {
  int weight = 2, sum = 0;
  void add(int x) { sum += weight * x; }
};
int main() {
  int out[100];
  Accumulator acc;
#pragma acc parallel loop private(acc)
  for (int i = 0; i < 100; i++) {
    acc.sum = 0;
    acc.add(i);
    out[i] = acc.sum;
  }
  std::printf("%d\n", out[99]);
  if (out[99] == 198) std::puts("PASS");
}
