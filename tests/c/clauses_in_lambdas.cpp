// flags: -acc
// expect: pass
// A clause may name a variable that is reached through a lambda's capture or a reference member.
#include <cstdio>

#define CHECK(condition) if (!(condition)) printf("line %d\n", __LINE__), failure_count++
static int failure_count;

struct Setter { int &target; void set(int value) const { target = value; } };

int main() {
  int count = 1, grid[5][10] = {}, *row = grid[4], n = 10;
  [&] {
#pragma acc serial copy(count)
    count++;
#pragma acc kernels copy(grid[1:2][0:10])
    for (int i = 0; i < 4; i++) grid[1][1] += 1;
#pragma acc parallel loop copy(row[0:n]) copyin(n)
    for (int i = 0; i < n; i++) row[i] = n;
#pragma acc kernels copy(row[0:n])
    for (int i = 0; i < n; i++) row[i] += 1;
  }();
  CHECK(count == 2 && grid[1][1] == 4 && grid[4][9] == 11);

  Setter setter = {count};
#pragma acc serial copy(setter.target)
  setter.target++;
  CHECK(count == 3);
#pragma acc serial
  setter.set(7);
  CHECK(count == 7);

  auto twice = [n](int i) { return 2 * i + n; };
#pragma acc parallel loop default(present) copy(grid)
  for (int i = 0; i < 10; i++) grid[0][i] = twice(i);
  CHECK(grid[0][9] == 28);
  if (failure_count == 0) std::puts("PASS");
}
