// flags: -acc
// expect: pass
// A declaration within `host_data` hides the variable of its `use_device` clause, as it hides any other.
#include <openacc.h>
#include <stdio.h>

#define CHECK(condition) if (!(condition)) printf("line %d\n", __LINE__), failure_count++
static int failure_count;

int main(void) {
  int a[4] = {0}, other[4], *p = a;
#pragma acc data copy(a)
  {
    int *device = acc_deviceptr(p);
#pragma acc host_data use_device(a)
    {
      CHECK(a == device && sizeof a == sizeof other);
      {
        int *a = other;
        CHECK(a == other);
      }
      {
        int first = 1, a = 2;
        CHECK(first * a == 2);
      }
      for (int a = 0; a < 1; a++) CHECK(a == 0);
      int *pointers[] = {other, a}, *copy = a;
      CHECK(pointers[1] == device && copy == device);
    }
  }
  if (failure_count == 0) puts("PASS");
}
