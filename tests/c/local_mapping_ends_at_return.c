// flags: -acc
// expect: pass
// The mapping of a local variable ends when its function returns, so the next call does not find stale data.
#include <stdio.h>

__attribute__((noinline)) static int read_on_device(int value) {
  int local[4] = {value}, result;
#pragma acc enter data copyin(local)
#pragma acc serial copyout(result)
  result = local[0];
  return result;
}

int main(void) {
  if (read_on_device(1) == 1 && read_on_device(2) == 2) puts("PASS");
}
