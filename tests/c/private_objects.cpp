// flags: -acc
// expect: pass
// Private objects are default-constructed, firstprivate ones are copy-constructed, and both are destroyed.
#include <cstdio>

#define CHECK(condition) if (!(condition)) printf("line %d\n", __LINE__), failure_count++
static int failure_count;

struct Accumulator {
  int weight = 2, sum = 0;
  void add(int x) { sum += weight * x; }
};

struct Buffer {
  int storage[4], *data;
  Buffer() : storage{1, 2, 3, 4}, data(storage) {}
  Buffer(const Buffer &other) : data(storage) { for (int i = 0; i < 4; i++) storage[i] = other.storage[i] + 10; }
  ~Buffer() {}
};

struct Reporter {
  int *target = nullptr, value = 0;
  ~Reporter() { if (target) *target = value; }
};

struct Point { int x; explicit Point(int x) : x(x) {} };
struct Large { double padding[64]; int *targets[2]; };

template <class T> static int sum_weights(T &original) {
  int out[100];
#pragma acc parallel loop private(original)
  for (int i = 0; i < 100; i++) out[i] = original.weight;
  return out[0] + out[99];
}

int main() {
  int out[100] = {};
  Accumulator one, many[3];
  one.weight = many[2].weight = 5;
  CHECK(sum_weights(one) == 4);
#pragma acc parallel loop gang private(many)
  for (int i = 0; i < 10; i++) {
    many[2].sum = 0;
    many[2].add(i);
#pragma acc loop vector
    for (int j = 0; j < 10; j++) out[10 * i + j] = many[2].sum;
  }
  CHECK(out[99] == 18 && many[2].weight == 5);
#pragma acc parallel num_gangs(4) private(one)
  {
#pragma acc loop gang
    for (int i = 0; i < 100; i++) out[i] = one.weight;
  }
  CHECK(out[99] == 2);
#pragma acc serial loop seq private(one)
  for (int i = 0; i < 100; i++) one.add(1), out[i] = one.sum;
  CHECK(out[99] == 200 && one.sum == 0);

  Buffer buffer;
#pragma acc parallel loop firstprivate(buffer)
  for (int i = 0; i < 100; i++) out[i] = buffer.data[i % 4];
  CHECK(out[99] == 14 && buffer.data[3] == 4);
#pragma acc parallel loop private(buffer)
  for (int i = 0; i < 100; i++) buffer.data[0] = i, out[i] = buffer.storage[0] + buffer.data[1];
  CHECK(out[99] == 101 && buffer.data[0] == 1);

  Reporter reporter;
#pragma acc serial private(reporter) copy(out)
  reporter.target = out, reporter.value = 77;
  CHECK(out[0] == 77);

  Point point(1);
  Large large = {{}, {nullptr, out}};
#pragma acc parallel loop private(point) firstprivate(large) copy(out)
  for (int i = 0; i < 100; i++) point.x = i, large.targets[i >= 0][i] = -point.x;
  CHECK(out[99] == -99);
  if (failure_count == 0) std::puts("PASS");
}
