// flags: -acc
// expect: pass
// Whatever a called function may store in is copied back, and a variable with an alias stays in memory.
#include <cstdio>
#include <cstring>

#define CHECK(condition) if (!(condition)) printf("line %d\n", __LINE__), failure_count++
static int failure_count;

struct View { int *data; void set(int i, int value) const { data[i] = value; } };
struct Span { int *data; long size; };
struct Counter { int &count; void increment() const { count++; } };
struct Cache { mutable int values[8]; void fill(int i) const { values[i] = i + 1; } };
struct Grid { int cells[8]; int &at(int i) { return cells[i]; } Grid &get_self() { return *this; } };

static void fill(int *p, int n, int value) { while (n--) *p++ = value; }
static void fill_recursively(int *p, int n) { if (n > 0) *p = n, fill_recursively(p + 1, n - 1); }
static void swap_and_fill(int *first, int *second, int n) { if (n > 0) swap_and_fill(second, first, n - 1); else *first = 9; }
static void store_indirectly(int **p, int i) { (*p)[i] = 3; }
static void store_through_view(int *p, int i) { View view = {p}; View copy = view; copy.set(i, 4); }
static void clear(int *p, int n) { std::memset(p, 0, n * sizeof *p); }
static void store_either(int *first, int *second, int i) { (i % 2 ? first : second)[i] = 5; }
static void store_through_integer(int *p, int i) { *(int *)((unsigned long)p + 4 * i) = 6; }
static Span create_span(int *p) { return {p, 8}; }

static void test_arguments() {
  int a[8] = {}, b[8] = {}, c[8] = {}, d[8] = {}, e[8] = {}, f[8] = {1}, g[8] = {}, h[8] = {}, k[8] = {}, m[8] = {};
  int *__restrict spanned = m;
#pragma acc serial
  {
    fill(a, 8, 1);
    fill_recursively(b, 8);
    clear(f, 8);
    swap_and_fill(g, h, 3);
  }
  CHECK(a[7] == 1 && b[7] == 1 && f[0] == 0 && h[0] == 9);
#pragma acc parallel loop
  for (int i = 0; i < 8; i++) {
    int *p = c;
    store_indirectly(&p, i);
  }
#pragma acc parallel loop
  for (int i = 0; i < 8; i++) store_through_view(d, i), store_either(g, h, i);
#pragma acc parallel loop
  for (int i = 0; i < 8; i++) store_through_integer(k, i);
#pragma acc parallel loop
  for (int i = 0; i < 8; i++) [&] { e[i] = 7; }();
#pragma acc parallel loop copy(spanned[0:8])
  for (int i = 0; i < 8; i++) create_span(spanned).data[i] = 8;
  CHECK(c[7] == 3 && d[7] == 4 && g[7] == 5 && h[6] == 5 && k[7] == 6 && e[7] == 7 && m[7] == 8);
}

static void test_objects() {
  Grid grid = {};
#pragma acc parallel loop
  for (int i = 0; i < 8; i++) grid.get_self().at(i) = i;
  CHECK(grid.cells[7] == 7);

  int values[8] = {}, sum = 0;
  View view = {values};
#pragma acc serial copy(sum)
  for (int i = 0; i < 8; i++) view.set(i, 2), sum += values[i];
  CHECK(values[7] == 2 && sum == 16);

  const Cache cache = {};
  auto fill_cache = [&](int i) { cache.fill(i); };
#pragma acc parallel loop
  for (int i = 0; i < 8; i++) fill_cache(i);
  CHECK(cache.values[7] == 8);

  auto store = [&](int i) { values[i] = -i; };
#pragma acc parallel loop firstprivate(store)
  for (int i = 0; i < 8; i++) store(i);
  CHECK(values[7] == -7);
}

static void test_scalars() {
  int count = 1, out[40] = {}, *alias = &count, *target = out;
  auto increment = [&] { count++; };
#pragma acc kernels
  {
    increment();
    out[0] = count;
  }
  CHECK(out[0] == 2 && count == 2);
#pragma acc kernels
  {
    *alias = 30;
    for (int i = 0; i < count; i++) out[i] = count;
  }
  CHECK(out[29] == 30 && out[30] == 0);
#pragma acc kernels
  for (int i = 0; i < 40; i++) count = i, target[i] = *alias;
  CHECK(out[17] == 17 && count == 39);
#pragma acc kernels
  for (int i = 0; i < count; i++) out[i] = -1, --*alias;
  CHECK(out[19] == -1 && out[20] == 20);

  int index = 0;
#pragma acc kernels
  {
    alias[index] = 9;
    out[0] = count;
  }
  CHECK(out[0] == 9);

  int total = 0;
#pragma acc kernels
  {
    Counter counter = {total};
    for (int i = 0; i < 2000; i++) counter.increment();
    out[0] = total;
  }
  CHECK(total == 2000 && out[0] == 2000);
}

static void throw_if(bool condition) { if (condition) throw 1; }

static int get_value_in_handler() {
  int last = 0, out[2000];
#pragma acc kernels
  for (int i = 0; i < 2000; i++) last = i, out[i] = last;
  try {
    throw_if(out[1] == 1);
    last = 0;
  } catch (int) {
    return last;
  }
  return -1;
}

int main() {
  test_arguments();
  test_objects();
  test_scalars();
  CHECK(get_value_in_handler() == 1999);
  if (failure_count == 0) std::puts("PASS");
}
