// Device code, written by fortlift for NVRTC. It is compiled with --std=c++17 --device-int128 --fmad=false.
// The program follows these definitions, which give C++ the meaning of LLVM's instructions.

#define INLINE static __device__ __forceinline__

// Every pointer is a generic address of bytes. NVRTC assumes nothing about aliasing from the type of an access.
typedef char* ptr;
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef __int128 i128;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef unsigned __int128 u128;
typedef float f32;
typedef double f64;

template <bool first, class A, class B> struct Either { typedef A Type; };
template <class A, class B> struct Either<false, A, B> { typedef B Type; };
template <bool first, class A, class B> using If = typename Either<first, A, B>::Type;

// An integer of B bits is held with its sign extended, but for one bit, which is a bool. Wrapping arithmetic is done
// without sign, in at least 32 bits.
template <int B> using Signed = If<B <= 32, i32, If<B <= 64, i64, i128>>;
template <int B> using Unsigned = If<B <= 32, u32, If<B <= 64, u64, u128>>;
template <int B> using Int = If<B == 1, bool, If<B <= 8, i8, If<B <= 16, i16, Signed<B>>>>;
template <int B> constexpr int SPARE = 8 * sizeof(Unsigned<B>) - B;

template <int B> INLINE Int<B> wrap(Unsigned<B> x) { return (Signed<B>)(x << SPARE<B>) >> SPARE<B>; }
template <int B> INLINE Unsigned<B> zext(Int<B> x) { return (Unsigned<B>)x << SPARE<B> >> SPARE<B>; }
template <int B> INLINE Signed<B> sext(Int<B> x) { return B == 1 ? -(Signed<B>)x : x; }
INLINE i128 wide(u64 high, u64 low) { return (u128)high << 64 | low; }

template <class To, class From> INLINE To bits(From x) {
  static_assert(sizeof(To) == sizeof(From), "a bit cast keeps the size");
  union { From from; To to; } both;
  both.from = x;
  return both.to;
}

INLINE f32 approximate_sqrt(f32 x) {
  asm("sqrt.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

template <int B> INLINE Int<B> ctpop(Int<B> x) {
  Unsigned<B> u = zext<B>(x);
  if constexpr (B <= 32) return wrap<B>(__popc(u));
  else if constexpr (B <= 64) return __popcll(u);
  else return __popcll(u) + __popcll(u >> 64);
}
template <int B> INLINE Int<B> ctlz(Int<B> x) {
  Unsigned<B> u = zext<B>(x);
  if constexpr (B <= 32) return wrap<B>(__clz(u) - SPARE<B>);
  else if constexpr (B <= 64) return __clzll(u) - SPARE<B>;
  else return (u >> 64 ? __clzll(u >> 64) : 64 + __clzll(u)) - SPARE<B>;
}
template <int B> INLINE Int<B> cttz(Int<B> x) { return ctpop<B>(wrap<B>(~zext<B>(x) & (zext<B>(x) - 1))); }
template <int B> INLINE Int<B> bitreverse(Int<B> x) {
  Unsigned<B> u = zext<B>(x);
  if constexpr (B <= 32) return wrap<B>(__brev(u) >> SPARE<B>);
  else if constexpr (B <= 64) return wrap<B>(__brevll(u) >> SPARE<B>);
  else return wrap<B>((u128)wide(__brevll(u), __brevll(u >> 64)) >> SPARE<B>);
}
template <int B> INLINE Int<B> bswap(Int<B> x) {
  Unsigned<B> swapped = 0;
#pragma unroll
  for (int at = 0; at < B; at += 8) swapped += (zext<B>(x) >> at & 0xff) << (B - 8 - at);
  return wrap<B>(swapped);
}
template <int B> INLINE Int<B> fshl(Int<B> high, Int<B> low, Int<B> count) {
  int by = zext<B>(count) % B;
  return by ? wrap<B>(zext<B>(high) << by | zext<B>(low) >> (B - by)) : high;
}
template <int B> INLINE Int<B> fshr(Int<B> high, Int<B> low, Int<B> count) {
  int by = zext<B>(count) % B;
  return by ? wrap<B>(zext<B>(high) << (B - by) | zext<B>(low) >> by) : low;
}

// Each gives the wrapped result, and whether it differs from the true one.
template <int B> INLINE Int<B> least() { return wrap<B>((Unsigned<B>)1 << (B - 1)); }
#define CHECKED(name, operator, overflows)                                  \
  template <int B, class Pair> INLINE Pair name(Int<B> x, Int<B> y) {       \
    Int<B> result = wrap<B>(zext<B>(x) operator zext<B>(y));                \
    Signed<B> a = sext<B>(x), b = sext<B>(y), r = sext<B>(result);          \
    Unsigned<B> ua = zext<B>(x), ub = zext<B>(y), ur = zext<B>(result);     \
    return Pair{result, overflows};                                         \
  }
CHECKED(sadd_overflow, +, ((a ^ r) & (b ^ r)) < 0)
CHECKED(ssub_overflow, -, ((a ^ b) & (a ^ r)) < 0)
CHECKED(smul_overflow, *, a == -1 ? y == least<B>() : a != 0 && r / a != b)
CHECKED(uadd_overflow, +, ur < ua)
CHECKED(usub_overflow, -, ua < ub)
CHECKED(umul_overflow, *, ua != 0 && ur / ua != ub)

template <int B> struct Checked { Int<B> result; bool overflows; };
#define SATURATED(name, checked, limit)                       \
  template <int B> INLINE Int<B> name(Int<B> x, Int<B> y) {   \
    Checked<B> c = checked<B, Checked<B>>(x, y);              \
    return c.overflows ? wrap<B>(limit) : c.result;           \
  }
SATURATED(sadd_sat, sadd_overflow, zext<B>(least<B>()) - (sext<B>(x) >= 0))
SATURATED(ssub_sat, ssub_overflow, zext<B>(least<B>()) - (sext<B>(x) >= 0))
SATURATED(uadd_sat, uadd_overflow, -1)
SATURATED(usub_sat, usub_overflow, 0)

template <class T> INLINE bool ordered(T a, T b) { return a == a && b == b; }
template <class T> INLINE bool less_or_greater(T a, T b) { return a < b || a > b; }
// Unlike fmin and fmax, these give a NaN if either is one.
template <class T> INLINE bool is_below(T a, T b) { return a < b || (a == b && bits<Signed<8 * sizeof(T)>>(a) < 0); }
template <class T> INLINE T minimum(T a, T b) { return a != a || is_below(a, b) ? a : b; }
template <class T> INLINE T maximum(T a, T b) { return a != a || is_below(b, a) ? a : b; }
INLINE f32 canonicalize(f32 x) { return __fmul_rn(x, 1); }
INLINE f64 canonicalize(f64 x) { return __dmul_rn(x, 1); }

// Bits 0 and 1 of `classes` stand for signalling and quiet NaNs. The next eight go from -infinity to +infinity.
template <class T> INLINE bool is_fpclass(T x, int classes) {
  constexpr int B = 8 * sizeof(T), FRACTION = B == 32 ? 23 : 52;
  Unsigned<B> all = bits<Unsigned<B>>(x), size = all << 1 >> 1, normal = (Unsigned<B>)1 << FRACTION;
  Unsigned<B> infinity = (Unsigned<B>)-1 >> 1 & -normal;
  int rank = (size != 0) + (size >= normal) + (size == infinity);
  return classes >> (size > infinity ? (int)(size >> (FRACTION - 1) & 1) : all != size ? 5 - rank : 6 + rank) & 1;
}

// These move words of type W, which the addresses are aligned for, and then the bytes that are left.
template <class W> INLINE void copy(ptr to, ptr from, u64 bytes) {
  for (u64 at = 0; at < bytes / sizeof(W); at++) ((W*)to)[at] = ((W*)from)[at];
  for (u64 at = bytes - bytes % sizeof(W); at < bytes; at++) to[at] = from[at];
}
template <class W> INLINE void copy_overlapping(ptr to, ptr from, u64 bytes) {
  if ((u64)to <= (u64)from) return copy<W>(to, from, bytes);
  for (u64 at = bytes; at % sizeof(W); at--) to[at - 1] = from[at - 1];
  for (u64 at = bytes / sizeof(W); at; at--) ((W*)to)[at - 1] = ((W*)from)[at - 1];
}
template <class W> INLINE void fill(ptr to, u8 byte, u64 bytes) {
  for (u64 at = 0; at < bytes / sizeof(W); at++) ((W*)to)[at] = byte * 0x0101010101010101ULL;
  for (u64 at = bytes - bytes % sizeof(W); at < bytes; at++) to[at] = byte;
}
template <class W, int bytes> INLINE void copy_few(ptr to, ptr from) {
  struct Words { W word[bytes / sizeof(W)]; };
  *(Words*)to = *(Words*)from;
}

// For a value that is not aligned, or that has fewer bytes than the type that holds it.
template <class T, class W, int bytes> INLINE T load_parts(ptr from) {
  T value = 0;
  copy<W>((ptr)&value, from, bytes);
  return value;
}
template <class T, class W, int bytes> INLINE void store_parts(ptr to, T value) { copy<W>(to, (ptr)&value, bytes); }

// C++ has no way to give back part of a function's stack before it returns.
INLINE ptr stack_save() {
  ptr top;
  asm volatile("stacksave.u64 %0;" : "=l"(top) : : "memory");
  return top;
}
INLINE void stack_restore(ptr top) { asm volatile("stackrestore.u64 %0;" : : "l"(top) : "memory"); }
template <int alignment> INLINE ptr stack_allocate(u64 bytes) {
  ptr start;
  asm volatile("alloca.u64 %0, %1, %2; cvta.local.u64 %0, %0;" : "=l"(start) : "l"(bytes), "n"(alignment) : "memory");
  return start;
}

// Without the exit, the assembler would take the code that follows as reached, and misjudge where threads converge.
INLINE void unreachable() {
  asm volatile("trap; exit;");
  __builtin_unreachable();
}

#define SHUFFLE(name, mode)                                                                                  \
  INLINE i32 name(i32 mask, i32 value, i32 lane, i32 segment) {                                              \
    asm volatile("shfl.sync." mode ".b32 %0, %0, %1, %2, %3;" : "+r"(value) : "r"(lane), "r"(segment), "r"(mask)); \
    return value;                                                                                            \
  }
SHUFFLE(shuffle_idx, "idx")
SHUFFLE(shuffle_up, "up")
SHUFFLE(shuffle_down, "down")
SHUFFLE(shuffle_bfly, "bfly")

// Atomic operations are relaxed; a stronger one has fences beside it. A GPU has none for a thread's own variables.
enum Scope { Block, Device, System };
#define SCOPED(operation, ...) \
  (S == Block ? operation##_block(__VA_ARGS__) : S == Device ? operation(__VA_ARGS__) : operation##_system(__VA_ARGS__))

template <Scope S> INLINE void fence() {
  S == Block ? __threadfence_block() : S == Device ? __threadfence() : __threadfence_system();
}

template <Scope S, class T> INLINE T compare_and_swap(T* at, T expected, T wanted) {
  if (__isLocal(at)) {
    T old = *at;
    if (old == expected) *at = wanted;
    return old;
  }
  if constexpr (sizeof(T) >= 4) return SCOPED(atomicCAS, at, expected, wanted);
  else {
    u32 before = (u64)at & 3, shift = 8 * before, *word = (u32*)((ptr)at - before);
    for (u32 seen = *(volatile u32*)word, old;; seen = old) {
      if ((T)(seen >> shift) != expected) return seen >> shift;
      old = SCOPED(atomicCAS, word, seen, seen ^ (u32)(expected ^ wanted) << shift);
      if (old == seen) return expected;
    }
  }
}

template <Scope S, class T, class Step> INLINE T update_by_swaps(T* at, Step step) {
  typedef If<sizeof(T) == 1, u8, If<sizeof(T) == 2, u16, Unsigned<8 * sizeof(T)>>> Word;
  for (Word seen = *(volatile Word*)at, old;; seen = old) {
    old = compare_and_swap<S>((Word*)at, seen, bits<Word>(step(bits<T>(seen))));
    if (old == seen) return bits<T>(old);
  }
}

#define UPDATE(name, next, has_instruction, instruction)      \
  template <Scope S, class T> INLINE T name(T* at, T x) {     \
    auto step = [x](T old) { return (T)(next); };             \
    if (__isLocal(at)) {                                      \
      T old = *at;                                            \
      *at = step(old);                                        \
      return old;                                             \
    }                                                         \
    if constexpr (has_instruction) return instruction;        \
    else return update_by_swaps<S>(at, step);                 \
  }
UPDATE(atomic_xchg, x, sizeof(T) >= 4, SCOPED(atomicExch, at, x))
UPDATE(atomic_add, old + x, sizeof(T) >= 4, SCOPED(atomicAdd, at, x))
UPDATE(atomic_sub, old - x, sizeof(T) >= 4, SCOPED(atomicAdd, at, -x))
UPDATE(atomic_and, old & x, sizeof(T) >= 4, SCOPED(atomicAnd, at, x))
UPDATE(atomic_or, old | x, sizeof(T) >= 4, SCOPED(atomicOr, at, x))
UPDATE(atomic_xor, old ^ x, sizeof(T) >= 4, SCOPED(atomicXor, at, x))
UPDATE(atomic_max, old > x ? old : x, sizeof(T) >= 4, SCOPED(atomicMax, at, x))
UPDATE(atomic_min, old < x ? old : x, sizeof(T) >= 4, SCOPED(atomicMin, at, x))
UPDATE(atomic_inc, old >= x ? 0 : old + 1, sizeof(T) == 4, SCOPED(atomicInc, at, x))
UPDATE(atomic_dec, old == 0 || old > x ? x : old - 1, sizeof(T) == 4, SCOPED(atomicDec, at, x))
UPDATE(atomic_nand, ~(old & x), false, x)
UPDATE(atomic_fmax, fmax(old, x), false, x)
UPDATE(atomic_fmin, fmin(old, x), false, x)
UPDATE(atomic_fmaximum, maximum(old, x), false, x)
UPDATE(atomic_fminimum, minimum(old, x), false, x)

// The program. Kernels start with k_, routines with f_, module variables' slots with s_, and other data with g_.
