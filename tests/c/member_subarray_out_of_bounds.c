// flags: -acc
// expect: fault p->values[0:9] bounds
// A subarray must be within its member, even if the structure goes on.
int main(void) {
  struct { int count, values[8], more[8]; } s = {0}, *p = &s;
#pragma acc enter data copyin(p->values[0:9])  // <-- here
}
