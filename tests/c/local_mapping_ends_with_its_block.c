// flags: -acc
// levels: -O0 -O2
// expect: pass
// The mapping of a variable-length array, or of an array in a loop's body, ends with the array and no earlier.
#include <openacc.h>
#include <stdio.h>

static int sum_variable_length(int n, int value) {
  int values[n], sum = 0;
  for (int i = 0; i < n; i++) values[i] = value;
#pragma acc enter data copyin(values[0:n])
  {
    int inner[n];
    acc_create(inner, sizeof inner);
  }
#pragma acc parallel loop present(values[0:n]) reduction(+:sum)
  for (int i = 0; i < n; i++) sum += values[i];
  return sum;
}

int main(void) {
  for (int k = 1; k < 4; k++) {
    if (sum_variable_length(4, k) != 4 * k) return 1;
    int fixed[4] = {k, k, k, k}, growing[k], sum = 0;
    for (int i = 0; i < k; i++) growing[i] = k;
#pragma acc enter data copyin(fixed, growing[0:k])
#pragma acc parallel loop reduction(+:sum)
    for (int i = 0; i < k; i++) sum += fixed[i] + growing[i];
    if (sum != 2 * k * k) return 2;
  }
  puts("PASS");
}
