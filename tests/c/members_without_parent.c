// flags: -acc
// expect: pass
// A region may use a structure of which clauses name only members, in its own directive or in an earlier one.
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition) if (!(condition)) printf("line %d\n", __LINE__), failure_count++
static int failure_count;

struct line { double slope; double *y; int count; double fixed[4]; };
static struct line global;

static double get_value(const struct line *line, int i) { return line->slope * line->y[i]; }

static void fill_through_pointer(struct line *line, int n) {
#pragma acc data copyin(line->slope) copy(line->y[0:n], line->fixed[1:2])
#pragma acc parallel loop
  for (int i = 0; i < n; i++) {
    line->y[i] = -line->slope * i;
    if (i == 1) line->fixed[i] = line->count;
  }
}

int main(void) {
  int n = 50;
  struct line l = {2.0, malloc(n * sizeof(double)), n};
  double *y = l.y, sum = 0;
#pragma acc parallel loop copyin(l.slope) copyout(l.y[0:n])
  for (int i = 0; i < n; i++) l.y[i] = l.slope * i;
  CHECK(l.y == y && y[49] == 98);

  fill_through_pointer(&l, n);
  CHECK(l.y == y && y[49] == -98 && l.fixed[1] == n);

  global = l;
#pragma acc parallel loop copyin(global.slope) copy(global.fixed[0:4])
  for (int i = 0; i < 4; i++) global.fixed[i] = global.slope + global.count + global.y[i];
  CHECK(global.fixed[3] == 46);

#pragma acc enter data copyin(l.y[0:n], l.slope)
#pragma acc parallel loop reduction(+ : sum)
  for (int i = 0; i < 2; i++) sum += get_value(&l, i) + l.count;
#pragma acc exit data delete(l.y[0:n], l.slope)
  CHECK(sum == 96 && l.y == y);

  double *overlapping = y + 5;
#pragma acc serial copy(y[0:10])
  for (int i = 0; i < 10; i++) overlapping[i] = 1, y[i] += 1;
  CHECK(y[9] == 2 && y[14] == 1);
#pragma acc data copy(y[0:10])
#pragma acc parallel loop
  for (int i = 0; i < 10; i++) overlapping[i] = 7;
  CHECK(y[5] == 7 && y[14] == 7);
  if (failure_count == 0) puts("PASS");
}
