/* What device code needs of the C library, beyond NVIDIA's real functions. */

typedef __SIZE_TYPE__ size_t;

#define COMPLEX(T, F, MULTIPLY, DIVIDE)                                                                              \
  T __nv_hypot##F(T, T), __nv_atan2##F(T, T), __nv_exp##F(T), __nv_log##F(T), __nv_sqrt##F(T);                       \
  T __nv_sin##F(T), __nv_cos##F(T), __nv_sinh##F(T), __nv_cosh##F(T);                                                \
  static _Complex T make##F(T re, T im) { return __builtin_complex(re, im); }                                        \
  static int is_infinite##F(T re, T im) { return __builtin_isinf(re) || __builtin_isinf(im); }                       \
  static int is_all_nan##F(_Complex T z) { return __builtin_isnan(__real__ z) && __builtin_isnan(__imag__ z); }      \
  /* The direction of a part of an infinite number: 1 or 0, with its sign. */                                        \
  static T get_direction##F(T part) { return __builtin_copysign##F(__builtin_isinf(part) ? 1 : 0, part); }           \
  static T drop_nan##F(T part) { return __builtin_isnan(part) ? __builtin_copysign##F(0, part) : part; }             \
  static _Complex T scale_product##F(T scale, T a, T b, T c, T d) {                                                  \
    return make##F(scale * (a * c - b * d), scale * (a * d + b * c));                                                \
  }                                                                                                                  \
  /* As C's Annex G requires, an infinite operand gives an infinite or zero result, and not two NaNs. */             \
  _Complex T MULTIPLY(T a, T b, T c, T d) {                                                                          \
    _Complex T z = scale_product##F(1, a, b, c, d);                                                                  \
    int left = is_infinite##F(a, b), right = is_infinite##F(c, d);                                                   \
    if (!is_all_nan##F(z) || !(left || right || is_infinite##F(a * c, b * d) || is_infinite##F(a * d, b * c))) return z;\
    if (left) a = get_direction##F(a), b = get_direction##F(b);                                                      \
    if (right) c = get_direction##F(c), d = get_direction##F(d);                                                     \
    return scale_product##F(__builtin_inf(), drop_nan##F(a), drop_nan##F(b), drop_nan##F(c), drop_nan##F(d));        \
  }                                                                                                                  \
  /* Smith's method, which avoids needless overflow. */                                                              \
  static _Complex T divide_finite##F(T a, T b, T c, T d) {                                                           \
    if (c == 0 && d == 0) return make##F(a / c, b / c);                                                              \
    if (__builtin_fabs##F(c) >= __builtin_fabs##F(d)) {                                                              \
      T ratio = d / c, scale = c + d * ratio;                                                                        \
      return make##F((a + b * ratio) / scale, (b - a * ratio) / scale);                                              \
    }                                                                                                                \
    T ratio = c / d, scale = c * ratio + d;                                                                          \
    return make##F((a * ratio + b) / scale, (b * ratio - a) / scale);                                                \
  }                                                                                                                  \
  _Complex T DIVIDE(T a, T b, T c, T d) {                                                                            \
    _Complex T z = divide_finite##F(a, b, c, d);                                                                     \
    if (is_all_nan##F(z) && is_infinite##F(a, b) && __builtin_isfinite(c) && __builtin_isfinite(d))                  \
      return scale_product##F(__builtin_inf(), get_direction##F(a), get_direction##F(b), c, -d);                     \
    if (is_all_nan##F(z) && is_infinite##F(c, d) && __builtin_isfinite(a) && __builtin_isfinite(b))                  \
      return scale_product##F(0, a, b, get_direction##F(c), -get_direction##F(d));                                   \
    return z;                                                                                                        \
  }                                                                                                                  \
  T cabs##F(_Complex T z) { return __nv_hypot##F(__real__ z, __imag__ z); }                                          \
  T carg##F(_Complex T z) { return __nv_atan2##F(__imag__ z, __real__ z); }                                          \
  _Complex T cexp##F(_Complex T z) {                                                                                 \
    T size = __nv_exp##F(__real__ z);                                                                                \
    return make##F(size * __nv_cos##F(__imag__ z), __imag__ z == 0 ? __imag__ z : size * __nv_sin##F(__imag__ z));   \
  }                                                                                                                  \
  _Complex T clog##F(_Complex T z) { return make##F(__nv_log##F(cabs##F(z)), carg##F(z)); }                          \
  _Complex T csqrt##F(_Complex T z) {                                                                                \
    T re = __real__ z, im = __imag__ z, root = __nv_sqrt##F(__builtin_fabs##F(re) / 2 + cabs##F(z) / 2);             \
    if (root == 0) return make##F(0, im);                                                                            \
    if (re >= 0) return make##F(root, im / (2 * root));                                                              \
    return make##F(__builtin_fabs##F(im) / (2 * root), __builtin_copysign##F(root, im));                             \
  }                                                                                                                  \
  _Complex T cpow##F(_Complex T z, _Complex T w) {                                                                   \
    if (z == 0) return w == 0 ? 1 : 0;                                                                               \
    _Complex T log = clog##F(z);                                                                                     \
    return cexp##F(MULTIPLY(__real__ w, __imag__ w, __real__ log, __imag__ log));                                    \
  }                                                                                                                  \
  _Complex T csinh##F(_Complex T z) {                                                                                \
    T re = __real__ z, im = __imag__ z;                                                                              \
    return make##F(__nv_sinh##F(re) * __nv_cos##F(im), __nv_cosh##F(re) * __nv_sin##F(im));                          \
  }                                                                                                                  \
  _Complex T ccosh##F(_Complex T z) {                                                                                \
    T re = __real__ z, im = __imag__ z;                                                                              \
    return make##F(__nv_cosh##F(re) * __nv_cos##F(im), __nv_sinh##F(re) * __nv_sin##F(im));                          \
  }                                                                                                                  \
  _Complex T ctanh##F(_Complex T z) {                                                                                \
    /* Further out, the quotient is 1 to the last place, and its terms would overflow. */                            \
    if (__builtin_fabs##F(__real__ z) > 40) return make##F(__builtin_copysign##F(1, __real__ z), 0);                 \
    _Complex T above = csinh##F(z), below = ccosh##F(z);                                                             \
    return DIVIDE(__real__ above, __imag__ above, __real__ below, __imag__ below);                                   \
  }                                                                                                                  \
  _Complex T cproj##F(_Complex T z) {                                                                                \
    int is_far = __builtin_isinf(__real__ z) || __builtin_isinf(__imag__ z);                                         \
    return is_far ? make##F(__builtin_inf(), __builtin_copysign##F(0, __imag__ z)) : z;                              \
  }                                                                                                                  \
  static _Complex T left##F(_Complex T z) { return make##F(-__imag__ z, __real__ z); }                               \
  static _Complex T right##F(_Complex T z) { return make##F(__imag__ z, -__real__ z); }                              \
  _Complex T csin##F(_Complex T z) { return right##F(csinh##F(left##F(z))); }                                        \
  _Complex T ccos##F(_Complex T z) { return ccosh##F(left##F(z)); }                                                  \
  _Complex T ctan##F(_Complex T z) { return right##F(ctanh##F(left##F(z))); }

COMPLEX(double, , __muldc3, __divdc3)
COMPLEX(float, f, __mulsc3, __divsc3)

size_t strlen(const char *text) {
  size_t length = 0;
  while (text[length]) ++length;
  return length;
}

int memcmp(const void *one, const void *other, size_t bytes) {
  const unsigned char *left = one, *right = other;
  for (size_t at = 0; at < bytes; ++at)
    if (left[at] != right[at]) return left[at] - right[at];
  return 0;
}

int strcmp(const char *one, const char *other) {
  while (*one && *one == *other) ++one, ++other;
  return (unsigned char)*one - (unsigned char)*other;
}
