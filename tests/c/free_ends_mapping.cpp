// flags: -acc -O2
// expect: pass
// `free`, `realloc` and `delete` end the mappings of a block, and a later `exit data` or `acc_unmap_data` does nothing.
#include <openacc.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

static int sum_on_device(const int *a, int n) {
  int total = 0;
#pragma acc parallel loop copyin(a[0:n]) reduction(+ : total)
  for (int i = 0; i < n; i++) total += a[i];
  return total;
}

static bool map_and_sum(int *a, int value) {
  for (int i = 0; i < 50; i++) a[i] = value;
#pragma acc enter data copyin(a[10:40])
  return sum_on_device(a + 10, 40) == 40 * value;
}

int main() {
  for (int value = 1; value < 4; value++) {
    int *a = static_cast<int *>(malloc(50 * sizeof(int)));
    if (!map_and_sum(a, value)) return 1;
    a = static_cast<int *>(realloc(a, 51 * sizeof(int)));
    if (!map_and_sum(a, -value)) return 2;
    free(a);
#pragma acc exit data delete(a[10:40])
    int *b = new int[50];
    if (!map_and_sum(b, 10 * value)) return 3;
    delete[] b;
    std::vector<int> c(50);
    if (!map_and_sum(c.data(), 100 * value)) return 4;
  }
  void *host = malloc(64), *device = acc_malloc(64);
  acc_map_data(host, device, 64);
  free(host);
  acc_unmap_data(host);
  acc_free(device);
  return puts("PASS") < 0;
}
