// Types, memory access and pointwise functions for generated kernels. NVRTC has no headers.

using i64 = long long;
using u64 = unsigned long long;
using u8 = unsigned char;
struct bf16 {
  unsigned short bits;
};

constexpr int kThreads = 256;
extern __shared__ float4 shared_memory[];

// A kernel may start while the one before it ends, and must wait before it touches memory. None
// lets the next start sooner, since blocks that wait for long crowd those that work.
inline void wait_for_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

template <class T>
T widen(T x) {
  return x;
}
inline int widen(u8 x) { return x; }
inline float widen(bf16 x) { return __uint_as_float(unsigned{x.bits} << 16); }

template <class T, class From>
void narrow(T& to, From x) {
  to = static_cast<T>(x);
}
inline void narrow(bf16& to, float x) {
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(to.bits) : "f"(x));
#else
  const unsigned bits = __float_as_uint(x);
  to.bits = isnan(x) ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
#endif
}

// Neighbouring elements that move in one instruction.
template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack {
  T at[N];
};

template <int N, class T>
Pack<T, N> load(const T* from) {
  return *reinterpret_cast<const Pack<T, N>*>(from);
}

inline void prefetch(const void* from) { asm volatile("prefetch.L1 [%0];" ::"l"(from)); }

// Costs no register while the memory is on its way, so the compiler has no reason to put it off.
inline void prefetch_far(const void* from) { asm volatile("prefetch.global.L2 [%0];" ::"l"(from)); }

template <class T, class... Values>
void store(T* to, Values... values) {
  Pack<T, sizeof...(Values)> pack;
  int lane = 0;
  (narrow(pack.at[lane++], values), ...);
  *reinterpret_cast<decltype(pack)*>(to) = pack;
}

template <class T>
T smaller(T a, T b) {
  return b < a ? b : a;
}
template <class T>
T larger(T a, T b) {
  return a < b ? b : a;
}
#if __CUDA_ARCH__ >= 800
inline float smaller(float a, float b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
inline float larger(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
#else
inline float smaller(float a, float b) { return isnan(a) || isnan(b) ? a + b : fminf(a, b); }
inline float larger(float a, float b) { return isnan(a) || isnan(b) ? a + b : fmaxf(a, b); }
#endif

inline float sigmoid(float x) { return 1.0F / (1.0F + expf(-x)); }

inline u64 mix(u64 x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL;
  return x ^ (x >> 31);
}
inline i64 hash(u64 a, u64 b) {
  constexpr u64 kGolden = 0x9E3779B97F4A7C15ULL;
  return mix(mix(a + kGolden) + (b + 1) * kGolden);
}
inline float uniform(u64 bits) { return static_cast<unsigned>(bits >> 40) * 0x1p-24F; }
