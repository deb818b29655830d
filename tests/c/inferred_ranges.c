// flags: -acc
// expect: pass
// An inferred mapping holds every element that the region accesses, and touches no memory beyond the allocation.
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define CHECK(condition) if (!(condition)) printf("line %d\n", __LINE__), failure_count++
static int failure_count;

enum { PAGE_BYTES = 4096, COUNT = PAGE_BYTES / sizeof(int) };

// One page between two that cannot be accessed.
static int *allocate_guarded_page(void) {
  char *pages = mmap(NULL, 3 * PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + PAGE_BYTES, PAGE_BYTES, PROT_READ | PROT_WRITE);
  return (int *)(pages + PAGE_BYTES);
}

static void test_guards(int n, int is_enabled) {
  int *a = allocate_guarded_page(), *b = allocate_guarded_page(), *invalid = a + n + 8;
  for (int i = 0; i < n; i++) a[i] = i;
#pragma acc parallel loop
  for (int i = 0; i < 3 * n; i++) {
    if (i >= n) continue;
    b[i] = (i > 0 ? a[i - 1] : 0) + (i + 1 < n ? a[i + 1] : 0);
    if (is_enabled) invalid[i] = 1;
    for (int j = 0; j < is_enabled; j++) invalid[i] = j;
  }
  CHECK(b[0] == 1 && b[5] == 10 && b[n - 1] == n - 2);
#pragma acc parallel loop
  for (int i = 0; i < n; i++)
    if (a[i] != 0 && a[i] != n - 1) b[i - 1] = a[i + 1];
  CHECK(b[0] == 2 && b[n - 3] == n - 1 && b[n - 1] == n - 2);
#pragma acc parallel loop
  for (unsigned i = 0; i < n; i++)
    if (i % 2) b[i - 1] = -a[i - 1];
  CHECK(b[n - 2] == 2 - n);
#pragma acc serial
  for (int i = 0; i < 100 * n; i++) {
    b[i] = 5;
    if (a[i] == n - 1) break;
  }
  CHECK(b[n - 1] == 5);
#pragma acc parallel loop
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++)
      if (j == 0) b[i - j] = 6;
  CHECK(b[0] == 6 && b[n - 1] == 6);
}

static void test_neighbors(void) {
  int storage[30] = {0}, mask[10] = {0, 1, 1, 1, 1, 1, 1, 1, 1, 1}, *before = storage, *middle = storage + 10;
#pragma acc data copy(before[0:10])
  {
#pragma acc parallel loop
    for (int i = 0; i < 10; i++) {
      before[i] = 1;
      if (mask[i]) middle[i - 1] = 2;
    }
  }
  CHECK(storage[9] == 1 && storage[10] == 2 && storage[18] == 2 && storage[19] == 0);
  int *ghosted = storage + 20;
#pragma acc parallel loop
  for (int i = 0; i < 10; i++)
    if (mask[i]) ghosted[i - 4] = 3;
  CHECK(storage[16] == 2 && storage[17] == 3 && storage[25] == 3);
}

static void test_wraparound(unsigned char head, unsigned char tail) {
  int *ring = calloc(256, sizeof *ring), sum = 0;
#pragma acc kernels
  for (unsigned char i = head; i != tail; i++) ring[i] += 1;
#pragma acc kernels
  for (unsigned char i = head; i != tail; i += 3) ring[i] += 1;
#pragma acc kernels
  for (unsigned char i = head; i < 255; i += 7) ring[i] += 1;
#pragma acc kernels
  for (int i = 0; i < 100; i++) ring[(unsigned char)(i + head)] += 1;
#pragma acc kernels
  for (unsigned i = -5u; i != 5; i++) ring[i + 5] += 1;
#pragma acc parallel loop
  for (unsigned char i = 200; i < 210; i++) ring[i] += 1;
  int expected[256] = {0};
  for (unsigned char i = head; i != tail; i++) expected[i]++;
  for (unsigned char i = head; i != tail; i += 3) expected[i]++;
  for (unsigned char i = head; i < 255; i += 7) expected[i]++;
  for (int i = 0; i < 100; i++) expected[(unsigned char)(i + head)]++;
  for (int i = 0; i < 10; i++) expected[i]++, expected[200 + i]++;
  for (int i = 0; i < 256; i++) sum += ring[i] != expected[i];
  CHECK(sum == 0);
}

struct record { int values[8]; int count; };

static void test_members(struct record *record, int zero) {
#pragma acc serial
  {
    int i = 0;
    while (i < 4) record->values[i + 2] = 1, i += 2;
    if (record->count != 0) record->values[zero + 100000000] = 1;
  }
  CHECK(record->values[4] == 1);
  int *p = record->values + 1, *q = p, sum = 0;
#pragma acc kernels
  sum = *p + q[1];
  CHECK(sum == 1);
}

static int advance(int *calls) { return 10 - ++*calls; }

static void test_limits(void) {
  struct { int n; } size = {2};
  int *a = calloc(50, sizeof *a), calls = 0, out[10] = {0};
#pragma acc data copy(size)
  {
#pragma acc serial
    size.n = 50;
#pragma acc parallel loop
    for (int i = 0; i < size.n; i++) a[i] = 1;
  }
  CHECK(a[49] == 1);
#pragma acc kernels
  for (int i = 0; i < advance(&calls); i++) out[i] = 1;
  CHECK(out[4] == 1 && out[5] == 0 && calls == 6);
}

int main(void) {
  test_guards(COUNT, 0);
  test_neighbors();
  test_wraparound(200, 100);
  test_members(&(struct record){0}, 0);
  test_limits();
  if (failure_count == 0) puts("PASS");
}
