// flags: -acc
// expect: fault table[50:n] bounds
// A `firstprivate` subarray must be within an array whose size is known.
int main(void) {
  int table[100] = {0}, out[10], n = 1000000;
#pragma acc parallel loop firstprivate(table[50:n])  // <-- here
  for (int i = 0; i < 10; i++) out[i] = table[50 + i];
}
