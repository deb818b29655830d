// flags: -acc
// expect: fault a[10:95] bounds 100
// A subarray must be within an array whose size is known.
int main(void) {
  int a[100] = {0}, n = 95;
#pragma acc parallel loop copy(a[10:n])  // <-- here
  for (int i = 10; i < 100; i++) a[i] = i;
}
