// An allocation before the first region is on the device that ACC_DEVICE_NUM names.
#include <stdlib.h>

int main(void) {
  float *values = malloc(100 * sizeof(float));
#pragma acc parallel loop
  for (int i = 0; i < 100; i++) values[i] = i;
  free(values);
}
